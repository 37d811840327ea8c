"""askonce and its peers behind one interface, each on its default settings.

An entry's answer is its row number, which is how a run tells whether the right one was served.
"""

import tempfile

import numpy as np
import redis
import sqlalchemy as sa
from pgvector.sqlalchemy import VECTOR
from redisvl.extensions.cache.llm import SemanticCache as RedisCache
from redisvl.query.filter import Tag
from redisvl.utils.vectorize import CustomVectorizer
from sqlalchemy.orm import Session

from askonce import AsyncSemanticCache, SemanticCache
from benchmarks.questions import THRESHOLD

SOURCES = ["returns", "shipping", "warranty"]


def scope(tenant):
    return (tenant, "en", "v1")


class Askonce:
    name = "askonce"

    def __init__(self, servers, dimensions=384):
        self.servers = servers
        self.cache = SemanticCache(THRESHOLD, url=servers.url)
        self.async_cache = AsyncSemanticCache(THRESHOLD, url=servers.url)

    def fill(self, tenant, texts, vectors, first_row=0):
        # `warm` would run the sharing check, which takes some row numbers for random ones.
        for row, (text, vector) in enumerate(zip(texts, vectors, strict=True), first_row):
            self.cache.store(scope(tenant), text, vector, str(row), [], ttl_s=86_400)

    def lookup(self, tenant, vector):
        return self.cache.lookup((tenant, "en", "v1"), vector)

    async def lookup_async(self, tenant, vector):
        return await self.async_cache.lookup((tenant, "en", "v1"), vector)

    def store(self, tenant, text, vector, sources=SOURCES):
        self.cache.store((tenant, "en", "v1"), text, vector, "0", sources)

    async def store_async(self, tenant, text, vector):
        await self.async_cache.store((tenant, "en", "v1"), text, vector, "0", SOURCES)


class RedisVL:
    name = "RedisVL"

    def __init__(self, servers, dimensions=384, vectorizer=None):
        self.cache = RedisCache(
            distance_threshold=1 - THRESHOLD,
            vectorizer=vectorizer or CustomVectorizer(lambda _: [0.0] * dimensions),
            filterable_fields=[{"name": "tenant", "type": "tag"}],
            redis_url=f"redis://127.0.0.1:{servers.redis_port}?protocol=2",
        )

    def fill(self, tenant, texts, vectors, first_row=0):
        for row, (text, vector) in enumerate(zip(texts, vectors, strict=True), first_row):
            self.cache.store(text, str(row), vector.tolist(), filters={"tenant": tenant})

    def lookup(self, tenant, vector):
        hits = self.cache.check(vector=vector, filter_expression=Tag("tenant") == tenant)
        return hits[0]["response"] if hits else None

    async def lookup_async(self, tenant, vector):
        hits = await self.cache.acheck(vector=vector, filter_expression=Tag("tenant") == tenant)
        return hits[0]["response"] if hits else None

    def store(self, tenant, text, vector):
        self.cache.store(text, "0", vector, filters={"tenant": tenant})

    async def store_async(self, tenant, text, vector):
        await self.cache.astore(text, "0", vector, filters={"tenant": tenant})


class RedisHnsw:
    """A bare redis-py search on an HNSW index: the fastest that Redis gets, with no cache class."""

    name = "Redis HNSW"

    def __init__(self, servers, dimensions=384):
        self.client = redis.Redis("127.0.0.1", servers.redis_port, protocol=2)
        self.breadth = 10
        self.client.execute_command(
            *f"FT.CREATE hnsw PREFIX 1 hnsw: SCHEMA tenant TAG vector VECTOR HNSW 6 "
            f"TYPE FLOAT32 DIM {dimensions} DISTANCE_METRIC COSINE".split()
        )

    def fill(self, tenant, texts, vectors):
        for row, vector in enumerate(vectors):
            fields = {"tenant": tenant, "vector": vector.tobytes(), "answer": row}
            self.client.hset(f"hnsw:{row}", mapping=fields)

    def lookup(self, tenant, vector):
        query = f"(@tenant:{{{tenant}}})=>[KNN 1 @vector $v EF_RUNTIME {self.breadth} AS distance]"
        packed = np.array(vector, np.float32).tobytes()
        _, _, fields = self.client.execute_command(
            *("FT.SEARCH", "hnsw", query, "PARAMS", 2, "v", packed),
            *("RETURN", 2, "distance", "answer", "DIALECT", 2),
        )
        return fields[3].decode() if float(fields[1]) <= 1 - THRESHOLD else None


class PlainPgvector:
    name = "SQLAlchemy + HNSW"

    def __init__(self, servers, dimensions=384):
        self.engine = sa.create_engine(servers.url.replace("://", "+psycopg://"))
        self.table = sa.Table(
            "plain",
            sa.MetaData(),
            sa.Column("tenant", sa.Text),
            sa.Column("answer", sa.Text),
            sa.Column("embedding", VECTOR(dimensions)),
        )
        self.table.create(self.engine)

    def fill(self, tenant, texts, vectors):
        rows = [{"tenant": tenant, "answer": str(n), "embedding": v} for n, v in enumerate(vectors)]
        with self.engine.begin() as connection:
            connection.execute(self.table.insert(), rows)
            connection.exec_driver_sql("SET LOCAL maintenance_work_mem = '1GB'")
            connection.exec_driver_sql(
                "CREATE INDEX ON plain USING hnsw (embedding vector_cosine_ops); ANALYZE plain"
            )

    def lookup(self, tenant, vector):
        columns = self.table.c
        distance = columns.embedding.cosine_distance(vector)
        query = sa.select(columns.answer, distance).where(columns.tenant == tenant)
        with Session(self.engine) as session:
            answer, nearest = session.execute(query.order_by(distance).limit(1)).one()
        return answer if nearest <= 1 - THRESHOLD else None


class GPTCache:
    """SQLite and FAISS, in this process, since it has no server mode for vectors or tenants."""

    name = "GPTCache"

    def __init__(self, servers, dimensions=384):
        from gptcache import Cache, Config
        from gptcache.adapter.api import get
        from gptcache.manager import manager_factory
        from gptcache.processor.pre import get_prompt
        from gptcache.similarity_evaluation import SearchDistanceEvaluation

        self.get, self.cache, self.vector = get, Cache(), None
        self.folder = tempfile.TemporaryDirectory()
        self.data = manager_factory(
            "sqlite,faiss",
            self.folder.name,
            vector_params={"dimension": dimensions},
            eviction_params={"max_size": 10**7},
        )
        self.cache.init(
            pre_embedding_func=get_prompt,
            embedding_func=lambda *_, **__: self.vector,
            data_manager=self.data,
            similarity_evaluation=SearchDistanceEvaluation(),
            config=Config(similarity_threshold=(1 + THRESHOLD) / 2),  # its scale, for that cosine
        )

    def fill(self, tenant, texts, vectors):
        answers = [str(row) for row in range(len(texts))]
        self.data.import_data(texts, answers, list(vectors), [None] * len(texts))

    def lookup(self, tenant, vector):
        self.vector = np.array(vector, np.float32)
        return self.get("question", cache_obj=self.cache)
