"""Reads users' tables as people save them: CSV, TSV, JSON Lines or a workbook.

`askonce replay`, `calibrate`, `import` and `purge sync` all read their files through `read_rows`.
Whatever is unreadable or ambiguous raises a ValueError that names the file, line and cause.
"""

from askonce.tables.rows import Row, read_rows, stream_json_rows

__all__ = ["Row", "read_rows", "stream_json_rows"]
