"""English words that mean the contrary of one another. An embedder places them side by side.

The vetoes and the comparison of answers call this.
"""

# Any word left of the slash is the opposite of any word right of it.
_CONTRASTS = """
    on enable activate/off disable deactivate; up/down; over above/under below;
    before prior/after; inside indoor interior/outside outdoor exterior; since/until;
    more most/less least fewer fewest; maximum max/minimum min; first/last final;
    next upcoming/last previous; early earlier earliest/late later latest; past/future;
    new newer newest latest young younger youngest/old older oldest; always/never sometimes;
    big bigger biggest large larger largest/small smaller smallest; wide/narrow; thick/thin;
    long longer longest tall taller tallest/short shorter shortest; deep deepest/shallow;
    high higher highest upper top/low lower lowest bottom; heavy heavier heaviest/light lightest;
    fast faster fastest quick/slow slower slowest; cheap cheaper cheapest/expensive; free/paid;
    good better best/bad worse worst; easy easier easiest/hard harder hardest difficult;
    hot hotter hottest warm heat/cold colder coldest cool; wet/dry; dark/light bright; hard/soft;
    strong strongest/weak weakest; rich richest/poor poorest; near nearest closest/far farthest;
    true correct right/false wrong; left/right; front/back rear; forward/backward; full/empty;
    north northern/south southern; east eastern/west western; horizontal/vertical; odd/even;
    summer/winter; spring/autumn fall; morning/evening afternoon night; sunrise/sunset;
    public/private; local/remote global; domestic/international foreign; safe/dangerous;
    positive/negative; pro advantage benefit/con disadvantage drawback; major/minor;
    same similar similarity/different difference; temporary/permanent; gross/net;
    manual manually/automatic automatically; required mandatory/optional; credit/debit;
    open/close shut; start begin/stop end finish; pause/resume; show display/hide;
    add create insert/remove delete drop; buy purchase/sell; buyer/seller; send/receive;
    sender/recipient receiver; lend/borrow; deposit/withdraw withdrawal; push/pull; read/write;
    increase raise rise gain grow/decrease reduce lower fall lose shrink; expand/collapse;
    accept approve allow permit grant/reject decline deny refuse block forbid ban revoke;
    win winner/lose loser; pass succeed success/fail failure; profit/loss; join enter/leave exit;
    arrive arrival/depart departure leave; born birth/die death; marry/divorce; hire/fire;
    love like/hate; remember/forget; teach teacher/learn student;
    multiply/divide; add/subtract; merge/split; freeze/thaw melt; attack/defend; cause/prevent;
    he man male boy/she woman female girl; husband boyfriend/wife girlfriend; king/queen;
    father dad/mother mom mum; son/daughter; brother/sister; parent adult/child kid;
    landlord/tenant; host/guest; client/server; source/destination target; login signin/logout
"""
_SIDES = [[side.split() for side in line.split("/")] for line in _CONTRASTS.split(";")]
_LISTED = {(a, b) for left, right in _SIDES for a in left for b in right}

_PREFIXES = [
    *(("", prefix) for prefix in ("un", "dis", "de", "non", "anti", "mis", "in", "im", "il", "ir")),
    *(("in", prefix) for prefix in ("out", "ex", "de")),
    *(("en", prefix) for prefix in ("de", "dis")),
    ("im", "ex"),
    ("a", "de"),
    ("at", "de"),
    ("up", "down"),
    ("up", "low"),
    ("upper", "lower"),
    ("on", "off"),
    ("over", "under"),
    ("pre", "post"),
    ("min", "max"),
    ("hyper", "hypo"),
    ("micro", "macro"),
    ("inter", "intra"),
]
_SUFFIXES = [("ful", "less"), ("", "less"), ("er", "ee"), ("or", "ee")]
_SHORTEST_STEM = 3


def are_opposite(a: str, b: str) -> bool:
    """Whether two lower-case words are listed as opposites or differ by a reversing affix."""
    return _opposes(a, b) or _opposes(b, a)


def _opposes(a: str, b: str) -> bool:
    if (a, b) in _LISTED:
        return True
    if min(len(a), len(b)) < _SHORTEST_STEM:
        return False
    if a[-_SHORTEST_STEM:] == b[-_SHORTEST_STEM:]:
        return any(a.startswith(x) and b == y + a.removeprefix(x) for x, y in _PREFIXES)
    stems = ((a.removesuffix(x), y) for x, y in _SUFFIXES if a.endswith(x))
    return any(len(stem) >= _SHORTEST_STEM and b == stem + y for stem, y in stems)
