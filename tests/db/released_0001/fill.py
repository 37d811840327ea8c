"""Writes `rows.sql` and `export.jsonl`, which hold what the release with revision 0001 stored.

They never need writing again. To see that they are true, run this in a checkout of that release:

    PYTHONPATH=src:. python THIS_FILE FOLDER
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

from askonce.postgres.local import LocalServer

from askonce import Answer, SemanticCache, upgrade
from askonce.caches import BlockingCaches, Query, Similarity
from askonce.matching import MatchCheck
from tests.caches import entries
from tests.support import ACME, WORDS

FOR_EVER = {"ttl_s": math.inf}


def answer(text, sources=("policy",), **options):
    return Answer(text, sources=sources, personal=False, **options)


def fill(url, folder):
    with SemanticCache(url=url, **FOR_EVER) as cache:
        cache.warm(ACME, {"Can I return opened earphones?": answer("English")})
        cache.warm(("acme", "de", "v1"), {"Wie lange dauert der Versand?": answer("German")})
        cache.apply_setting("strict", (0.99, 0.99))
        cache.warm(("strict", "en", "v1"), {"Can I return opened earphones?": answer("strict")})
    with SemanticCache(url=url, check=MatchCheck(model=False), **FOR_EVER) as cache:
        cache.apply_setting("strict", (0.98, 0.98))
    with SemanticCache(url=url, **WORDS, **FOR_EVER) as cache:
        cache.sync_sources({"policy": "1", "synced": "1"}, tenant="words")
        scope = ("words", "en", "v1")
        cache.warm(
            scope,
            {
                "a b c d e": answer("plain", {"synced": "1"}, metadata={"page": [2]}),
                "  f g  h\ti j ": answer("spaced"),
                "if a:\n    b()\n    c()": answer("program"),
                "len('k  l')": answer("quoted"),
                "while m:\n  n()": answer("purged after the export"),
                "long " * 100: answer("too long to embed"),
            },
        )
        cache.warm(scope, {"o p q": answer("in a context")}, context={"about": "orders"})
        cache.store(scope, "by vector", [3, 4], "by vector", ["policy"])
        cache.report_wrong(cache.get(scope, "a b c d e wrong"))
        cache.apply_setting(("words", "en", "v2"), (0.5, 0))
        cache.warm(("words", "en", "v2"), {"r s t": answer("loosely")})
        with BlockingCaches(url, similarity=Similarity(**WORDS)) as caches:
            caches.bump_corpus(entries.ACME, corpus_id="wiki")
            entries.put(caches, "embedding")
            for name in ("retrieval", "answer"):
                query = Query("u v w x y", "en", "the rest")
                entries.put(caches, name, query=query, personal=False, ttl_seconds=0)
        export = [sys.executable, "-c", "import askonce.cli; askonce.cli.main()", "export"]
        subprocess.run([*export, folder / "export.jsonl", "--url", url], check=True)
        cache.invalidate_entry(cache.get(scope, "while m:\n  n()").entry_id, tenant="words")


if __name__ == "__main__":
    output = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as data:
        (server := LocalServer(Path(data))).start()
        upgrade(server.url)
        fill(server.url, output)
        skipped = "--exclude-table=askonce.(alembic_version|leases)"
        dump = server.run("pg_dump", "--data-only", "--column-inserts", skipped).stdout
        server.stop()
    settings = ("--", "\\", "SET ", "SELECT pg_catalog.set_config")
    lines = [line for line in dump.splitlines() if line and not line.startswith(settings)]
    (output / "rows.sql").write_text("\n".join(lines) + "\n")
