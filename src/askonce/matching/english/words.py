"""Lists of small English words, and the patterns that tidy a question. The other rules use them.

Where several spellings mean the same, a list maps each of them to one form.
"""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _spellings(text: str) -> dict[str, str]:
    """Map each word of a comma-separated group to the group's first word."""
    groups = [group.split() for group in text.split(",")]
    return {word: group[0] for group in groups for word in group}


PADDING = _words("a an the , really actually exactly basically please pls plz kindly um uh")
VERBS = _spellings("be am is are was were been being, do does did, have has had having")
FILLERS = (PADDING - {","}) | _words(
    "'s that this these those there it its itself some any just so also even ever very quite then"
)
PAST = _words("was were been did had")
PRESENT = _words("am is are do does")
FUTURE = _words("will shall")
MODALS = _spellings("can could may might able, will would shall, should ought, must")
PRONOUNS = _spellings(
    """i me myself we us ourselves, my mine our ours, you yourself u, your yours ur,
    he him his himself, she her hers herself, they them themselves, their theirs,
    someone somebody anyone anybody, something anything"""
)
# These pick out a part of what the question would mean without them.
QUALIFIERS = _words(
    """last next previous upcoming today only except excluding maximum max minimum min least fewest
    twice half double"""
)
BOUNDS = _words("over under above below before after by until till since")
NEGATIONS = _words("not no never none nothing nobody nowhere neither nor non without unable")
QUESTION_WORDS = _spellings("what which, who whom, whose, when, where, why, how")
COORDINATORS = _spellings("and & plus, or, vs versus v") | {",": ",", "/": "or"}
LINKS = _spellings(
    """of, in, on upon, at, to into onto toward towards, from, for, by, with, as, about regarding,
    than, between, among amongst, through via, per, if whether, while whilst, because, but, up,
    down, out, off, over, under, around, across, along"""
)
# These relate two things alike in both directions, as a coordinator does.
MUTUAL = _words("different differ compare similar same relate equal equivalent marry married")
# These can stand in for a negation: "login fails" for "I can't log in".
FAILURES = _words(
    """fail failure stop break broken refuse reject decline deny forget lose lost miss missing lack
    trouble problem issue error wrong stuck avoid prevent exclude except"""
)
MONTHS = _spellings(
    """january jan, february feb, march mar, april, may, june jun, july jul, august aug,
    september sep sept, october oct, november nov, december dec"""
)
CALENDAR = MONTHS | _spellings(
    """monday mondays mon, tuesday tuesdays tue tues, wednesday wednesdays wed,
    thursday thursdays thu thurs, friday fridays fri, saturday saturdays, sunday sundays,
    weekend weekends, weekday weekdays, yesterday, tomorrow, tonight"""
)
UNITS = _spellings(
    """millisecond milliseconds ms, second seconds sec secs, minute minutes mins,
    hour hours hr hrs hourly, day days daily, week weeks wk weekly, month months monthly,
    quarter quarters quarterly, year years yr yrs yearly annual annually, decade decades,
    century centuries, millimetre millimetres millimeter millimeters mm,
    centimetre centimetres centimeter centimeters cm, metre metres meter meters,
    kilometre kilometres kilometer kilometers km kms, inch inches, foot feet ft, yard yards yd,
    mile miles mi, acre acres, hectare hectares, microgram micrograms mcg, milligram milligrams mg,
    gram grams, kilogram kilograms kilo kilos kg kgs, ounce ounces oz, lb lbs, ton tons,
    tonne tonnes, millilitre millilitres milliliter milliliters ml, litre litres liter liters,
    gallon gallons gal, pint pints, quart quarts, teaspoon teaspoons tsp,
    tablespoon tablespoons tbsp, celsius centigrade, fahrenheit, kelvin, degree degrees °,
    byte bytes, kilobyte kilobytes kb, megabyte megabytes mb, gigabyte gigabytes gb,
    terabyte terabytes tb, kib, mib, gib, kbps, mbps, gbps, mph, kph kmh, hertz hz, khz, mhz, ghz,
    volt volts, watt watts, kilowatt kilowatts kw, kwh, amp amps, calorie calories kcal,
    percent % pct, dollar dollars usd $ bucks, euro euros eur €, pound pounds gbp £ quid,
    yen jpy ¥, rupee rupees inr rs ₹, yuan cny rmb, franc francs chf, peso pesos, cad, aud,
    cent cents, pence"""
)
# These are units only after a number.
SHORT_UNITS = _spellings(
    "second s, minute min, hour h, metre m, gram g, litre l, celsius c, fahrenheit f, volt v, "
    "watt w, am, pm"
)
SCALES = {"k": 10**3, "1000": 10**3, "1000000": 10**6, "1000000000": 10**9, "bn": 10**9}
# After these, "I" is a numeral, unless one of the speaker's verbs follows.
NUMBERED = _words("type class phase stage grade level tier part chapter category schedule war")
SPEAKERS_VERBS = _words("am have do need want get use") | set(MODALS)
ROMAN = {"ii": "2", "iii": "3", "iv": "4", "vi": "6", "vii": "7", "viii": "8", "ix": "9"}

_AUXILIARY = "do|does|did|is|are|was|were|has|have|had|could|would|should|must|need"
CONTRACTIONS = [
    (re.compile(pattern, re.IGNORECASE), full)
    for pattern, full in {
        r"(?<=\w) (?=(?:n't|'(?:s|m|d|re|ve|ll))(?: |$))": "",
        r"\bcan(?:'?t|not)\b": "can not",
        r"\bwon'?t\b": "will not",
        r"\bain'?t\b": "is not",
        rf"\b({_AUXILIARY})n'?t\b": r"\1 not",
        r"\b(what|where|when|who|how|why|that|there|here)'?s\b": r"\1 is",
        r"\b(it|he|she)'s\b": r"\1 is",
        r"\bi'?m\b": "I am",
        r"\bive\b|(?<=\w)'ve\b": " have",
        r"(?<=\w)'re\b": " are",
        r"(?<=\w)'ll\b": " will",
        r"(?<=\w)'d\b": " would",
        r"\bwanna\b": "want to",
        r"\bgonna\b": "going to",
        r"\bw/o\b": "without",
        r"\bw/(?= )": "with",
        r"\bper cent\b": "percent",
    }.items()
]

# Courtesy is dropped only at the edge of a sentence: "How do you say thanks?" keeps its subject.
_OPENING = r"""
    (?:hi|hello|hey|hiya|greetings|dear|good\ (?:morning|afternoon|evening|day))
        (?:\ (?:there|all|everyone|team|folks|guys|support|again))*
        (?=\ ?[,.!:-]|\ (?:i|can|could|do|does|is|are|my|how|wh\w+|please|quick)\b)
  | (?:ok|okay|so|well|um|hmm|sorry|apologies|excuse\ me|help|thanks|thank\ you)(?=\ ?[,.!:])
  | please | pls | kindly | sorry\ (?:to\ (?:bother|trouble)\ you|to\ ask)(?:,?\ but)?
  | (?:i\ have\ |just\ )?(?:a\ |one\ )?(?:(?:quick|silly|dumb|stupid)\ )?(?:question|one)
        (?=\ ?[,.!:-])(?:,\ but)?
  | (?:just\ )?(?:out\ of\ (?:curiosity|interest)|curious(?=,))
  | (?:(?:can|could|would|will|any\ chance)\ (?:you|u|someone|somebody|anyone)\ )?
        (?:(?:can|could|please|kindly|possibly|mind|be\ able\ to)\ )*
        (?:(?:tell|telling|show|remind)\ (?:me|us)|let(?:ting)?\ (?:me|us)\ know
          |help\ me\ (?:understand|out)|explain(?:\ to\ me)?(?=,?\ (?:how|wh)))
  | (?:do|does|would)\ (?:you|anyone|anybody|someone)\ (?:happen\ to\ )?know(?=\ (?:how|wh|if))
  | (?:i\ )?(?:(?:am|was|would|just)\ )*
        (?:wondering|wonder|curious|(?:like|love|want|wanted|need)\ to\ (?:know|ask))
        (?=[,:]|\ (?:how|wh|if))
  | (?:i\ )?(?:am\ not\ sure|do\ not\ know|can\ not\ figure\ out)(?=\ how\ to)
  | (?:may|can|could)\ i\ (?:ask|know)(?=[,:]|\ (?:how|wh|if))
"""
_CLOSING = r"""
    (?:many\ )?(?:thanks|thank\ you|thx|cheers|tia)
        (?:\ (?:a\ lot|kindly|so\ much|very\ much|in\ advance
          |for\ (?:your|the|any)\ (?:help|time)))*
  | (?:any\ (?:help|advice)\ (?:is\ |would\ be\ )?)?(?:much\ |greatly\ )?appreciated
  | (?:i\ )?(?:would\ |really\ )*appreciate\ (?:it|(?:your|the|any)\ help)
  | (?:please|can\ you|can\ someone)\ (?:help|advise)(?:\ me)? | any\ ideas? | please
  | (?:kind|best)\ regards
"""
OPENING_COURTESY = re.compile(
    rf"(?:^|(?<=[.?!]\ ))(?:(?:{_OPENING})\b[ ,.!:-]*)+", re.IGNORECASE | re.VERBOSE
)
CLOSING_COURTESY = re.compile(
    rf"(?:(?<=[,.?!])\ (?:{_CLOSING})|\ please)(?:[ ,.?!]{{1,3}}(?:{_CLOSING})){{0,3}}[ .?!:)]*$",
    re.IGNORECASE | re.VERBOSE,
)
# Frames that ask the same thing, rewritten to the plainest.
FRAMES = [
    (re.compile(pattern, re.IGNORECASE), plain)
    for pattern, plain in {
        r"\bhow (?:(?:do|can|could|would|does) (?:i|you|u|we|one)(?: go about)?|to)\b": "how do I",
        r"\bhow (?:i|we) (?:can|could)\b": "how do I",
        r"\b(?:is it possible|is there (?:a|any) way)(?: for me)? to\b": "can I",
        r"\b(?:am i able|am i allowed) to\b": "can I",
        r"\b(?:have|has) to\b": "must",
        r"\bunited states(?: of america)?\b": "USA",
        r"(?<=\d):00(?= ?[ap]m\b)": "",
        r"\b(?:am|is|are) ((?:\w+ ){0,3})going to be\b": r"will \1be",
        r"\bhow come\b": "why",
        r"\bin order to\b": "to",
        r" or not\b(?=[ .?!]*$)": "",
    }.items()
]

WHAT_DATE = re.compile(r"\b(?:(?:in|on|at) )?wh(?:at|ich) (?:year|date|time)\b(?! of| and)", re.I)
WHEN = re.compile(r"^when\b", re.IGNORECASE)

# What a question asks for. "When I travel, ..." asks for nothing.
_NOT_A_CLAUSE = r"(?! (?:i|you|we|he|she|they|it|my|your|an?|\w+ing)\b)"
_SPANS = "minutes|hours|days|weeks|months|years"
ASKS = {
    wanted: re.compile(pattern, re.IGNORECASE)
    for wanted, pattern in {
        "a time": rf"(?:^|[,.?] )when\b{_NOT_A_CLAUSE}|\bwh(?:at|ich) (?:year|date|day|time)\b",
        "a place": r"(?:^|[,.?] |\bfrom )where\b",
        "a person": r"(?:^|[,.?] )who[m]?\b",
        "a reason": r"\bwhy\b",
        "an amount": r"\bhow (?:many|much)\b",
        "a duration": rf"\bhow (?:long|soon|fast|quickly|many (?:{_SPANS}))\b",
        "a frequency": r"\bhow (?:often|frequently|many times)\b",
        "a method": r"\bhow (?:do|does|did|can|should|is|are|was|were)\b",
    }.items()
}
ASKS_YES_OR_NO = re.compile(rf"(?:^|[,.?] )(?:{_AUXILIARY}|can|will|am|may|if|whether)\b", re.I)
