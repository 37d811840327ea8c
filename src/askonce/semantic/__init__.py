"""The semantic answer cache: its two faces, and the operations that both of them run."""
