-- The one row of the head is also the lock that a turn takes. For tags and what is encrypted, see seal.go.
CREATE TABLE kgov_head (
	one       boolean PRIMARY KEY DEFAULT true CHECK (one),
	layout    integer NOT NULL DEFAULT 1,
	store     text NOT NULL,
	database  text NOT NULL,
	key_check text NOT NULL,
	size      bigint NOT NULL DEFAULT 0,
	root      text NOT NULL DEFAULT '',
	files     bigint NOT NULL DEFAULT 0,
	stopped   text,
	left_to   text
);

-- A record is the bytes of its line in an export.
CREATE TABLE kgov_records (
	position bigint PRIMARY KEY CHECK (position >= 0),
	record   bytea NOT NULL,
	tag      bytea NOT NULL
);

-- This stops accidents. Deliberate edits are for the servers to find.
CREATE FUNCTION kgov_only_grows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	RAISE EXCEPTION 'the log only grows: to change or remove a record would stop every kgov server';
END $$;
CREATE TRIGGER kgov_only_grows BEFORE UPDATE OR DELETE OR TRUNCATE ON kgov_records
	FOR EACH STATEMENT EXECUTE FUNCTION kgov_only_grows();

-- A file that was dropped keeps its row, with no holders and no content, so that a server
-- that was away drops it too.
CREATE TABLE kgov_files (
	digest   text COLLATE "C" PRIMARY KEY,
	change   bigint NOT NULL UNIQUE CHECK (change > 0),
	holders  text[] NOT NULL,
	content  bytea NOT NULL,
	unneeded bigint NOT NULL,
	tag      bytea NOT NULL
);

-- The rest is what servers have in common beside the log.
CREATE TABLE kgov_agreed (name text PRIMARY KEY, value bytea NOT NULL);
CREATE TABLE kgov_claims (tag bytea PRIMARY KEY, until timestamptz NOT NULL, note bytea);
CREATE TABLE kgov_duties (name text PRIMARY KEY, owner text NOT NULL, until timestamptz NOT NULL, state bytea);
CREATE TABLE kgov_answerers (server text PRIMARY KEY, until timestamptz NOT NULL);
CREATE TABLE kgov_jobs (id text PRIMARY KEY, name text NOT NULL, state bytea NOT NULL, until timestamptz NOT NULL);

-- Answers can hold a run's output, which is not worth a place in the write-ahead log and its archives.
CREATE UNLOGGED TABLE kgov_questions (
	id       text,
	server   text,
	question bytea NOT NULL,
	taken    boolean NOT NULL DEFAULT false,
	answer   bytea,
	until    timestamptz NOT NULL,
	PRIMARY KEY (id, server)
);
