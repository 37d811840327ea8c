"""An application that asks questions, edits its documents and purges them, all at random."""

import json
import random
import string
import threading
import time
import traceback
from functools import partial

import psycopg

from askonce import Answer, AsyncSemanticCache, SemanticCache, UnavailableError, make_scope
from askonce.backend import single_flight
from askonce.db.errors import BusyError
from tests.consistency.history import Log
from tests.support import WORDS, Awaited

CLIENTS_PER_PROCESS = 3
TENANTS = ["acme", "globex", "initech"]
DOCUMENTS = ["billing", "delivery", "privacy", "returns", "sizes", "warranty"]
SCOPES = [
    make_scope(tenant, *rest)
    for tenant in TENANTS
    for rest in [("en", "v1"), ("en", "v2"), ("de", "v1")]
]
TOPICS = ["red apples", "hiking boots", "oak chairs", "steel drums", "tall easels", "fish forks"]
WORDINGS = ["may I return these {}", "may I return these {} please", "these {} may I return"]
EDIT_SHARE = 0.03


def create_documents(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("DROP TABLE IF EXISTS documents")
        connection.execute(
            """CREATE TABLE documents AS SELECT tenant, id, 1 AS version
            FROM unnest(%s::text[]) AS tenant, unnest(%s::text[]) AS id""",
            [TENANTS, DOCUMENTS],
        )


def serve(url, log_path, seed, slot, done):
    """Run one process's clients until it is killed. Odd slots use the async API."""
    single_flight._LEASE_S = 0.5  # or everyone would idle behind each process that is killed
    options = {"url": url, "timeout_s": 10, **WORDS}
    cache = Awaited(AsyncSemanticCache(**options)) if slot % 2 else SemanticCache(**options)
    log = Log(log_path)
    for number in range(slot * CLIENTS_PER_PROCESS, (slot + 1) * CLIENTS_PER_PROCESS):
        client = Client(url, cache, log, random.Random(f"{seed} {number}"))
        threading.Thread(target=client.work, args=(done, number), daemon=True).start()
    threading.Event().wait()


class Client:
    def __init__(self, url, cache, log, rng):
        self.url, self.cache, self.log, self.rng = url, cache, log, rng
        self.database = None  # the application's own connection

    def work(self, done, number):
        while True:
            try:
                if self.database is None or self.database.closed:
                    self.database = psycopg.connect(
                        self.url, autocommit=True, prepare_threshold=None
                    )
                self.edit() if self.rng.random() < EDIT_SHARE else self.ask()
                done[number] += 1
            except BusyError as error:
                self.log.record("deadlock", message=str(error))
            except psycopg.errors.DeadlockDetected:  # the application's to retry, like any other
                self.log.record("interrupted", how="by a deadlock in the application's transaction")
            except (UnavailableError, psycopg.OperationalError):
                self.log.record("interrupted", how="by an outage")
                time.sleep(0.1)
            except Exception:
                self.log.record("error", message=traceback.format_exc())
                time.sleep(0.1)

    def ask(self):
        rng, cache = self.rng, self.cache
        scope, topic, context = rng.choice(SCOPES), rng.choice(TOPICS), rng.choice([None, "staff"])
        question = rng.choice(WORDINGS).format(topic)
        place = {"scope": scope, "context": context, "topic": topic}
        token = "".join(rng.choices(string.ascii_lowercase, k=16))
        generate = partial(self.generate, place, token)
        started = time.monotonic()
        if rng.random() < 0.7:
            result = cache.ask(scope, question, generate, context=context)
            text = result.answer
        else:
            result = cache.get(scope, question, context=context)
            if (text := result.answer) is None:
                cache.put(result, answer := generate(question))
                text = answer.text
        facts = {"place": place, "answer": json.loads(text), "started": started}
        if result.hit:
            self.log.record("hit", how=result.reason, **facts)
        else:
            self.log.record("miss", how=result.reason, token=token, ended=time.monotonic(), **facts)

    def generate(self, place, token, _question):
        rng, current = self.rng, self.versions(place["scope"][0])
        versions = {id: current[id] for id in rng.sample(DOCUMENTS, rng.choice([0, 1, 1, 1, 2, 3]))}
        time.sleep(rng.choice([0, 0, 0.001, 0.005, 0.05]))  # room for a purge to overtake it
        facts = {"personal": rng.random() < 0.05, "ttl_s": rng.choice([0.2, 1, 30])}
        text = json.dumps({"place": place, "token": token, "versions": versions, **facts})
        hashed = rng.random() < 0.1
        sources = {id: str(version) if hashed else None for id, version in versions.items()}
        return Answer(text, sources=sources, **facts)

    def versions(self, tenant):
        rows = self.database.execute(
            "SELECT id, version FROM documents WHERE tenant = %s", [tenant]
        )
        return dict(rows.fetchall())

    def edit(self):
        """Give a document a new version, and record when the purge of the old one returned."""
        scope, document = self.rng.choice(SCOPES), self.rng.choice(DOCUMENTS)
        [how] = self.rng.choices(list(_PURGES), list(_PURGES.values()))
        update = partial(
            self.database.execute,
            "UPDATE documents SET version = version + 1 WHERE (tenant, id) = (%s, %s) "
            "RETURNING version",
            [scope[0], document],
        )
        if how in ("in a transaction", "by DELETE"):
            with self.database.transaction():
                [version] = update().fetchone()
                scopes = self.purge(how, scope, document)
                time.sleep(self.rng.choice([0, 0.02]))
        else:
            [version] = update().fetchone()
            scopes = self.purge(how, scope, document)
        facts = {"scopes": scopes, "document": document, "version": version}
        self.log.record("purge", how=how, ended=time.monotonic(), **facts)

    def purge(self, how, scope, document):
        """Returns the scopes in which the document's older versions must now be gone."""
        cache, (tenant, _, prompt_version) = self.cache, scope
        covered = [each for each in SCOPES if each[0] == tenant]
        match how:
            case "of a source":
                cache.invalidate_source(document, tenant=tenant)
            case "of sources in all tenants":
                cache.invalidate_sources([self.rng.choice(DOCUMENTS), document])
            case "in a transaction":
                cache.invalidate_source(document, tenant=tenant, connection=self.database)
            case "by DELETE":
                delete = "DELETE FROM askonce.sources WHERE (tenant, source_id) = (%s, %s)"
                return covered if self.database.execute(delete, [tenant, document]).rowcount else []
            case "by sync":
                hashes = {id: str(version) for id, version in self.versions(tenant).items()}
                cache.sync_sources(hashes, tenant=tenant)
            case "of a scope":
                cache.invalidate_scope(scope)
                return [scope]
            case "of a prompt version":
                cache.invalidate_prompt_version(prompt_version)
                return [each for each in covered if each[2] == prompt_version]
            case "by erasing":
                cache.erase_tenant(tenant)
        return covered


_PURGES = {  # and how often each is chosen
    "of a source": 8,
    "of sources in all tenants": 2,
    "in a transaction": 8,
    "by DELETE": 6,
    "by sync": 6,
    "of a scope": 2,
    "of a prompt version": 1,
    "by erasing": 1,
}
