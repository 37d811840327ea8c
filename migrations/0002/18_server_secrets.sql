-- askonce.db.models says what each column is for.

CREATE TABLE askonce.server_secrets (
    name text PRIMARY KEY,
    secret text NOT NULL
);
