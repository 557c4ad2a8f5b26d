-- Times are milliseconds since 1970. Documents are JSON. A key is `KIND/NAME` or `KIND/TEAM/NAME`.

-- One row. Every change locks it first, which puts revisions in commit order.
CREATE TABLE store (
    id TEXT NOT NULL,
    revision BIGINT NOT NULL,
    -- The last id given to a resource, a lane or a replay.
    last_id BIGINT NOT NULL,
    -- The key of the hashes that stand for senders' own ids, in hexadecimal.
    origin_secret TEXT NOT NULL,
    operator_token_hash TEXT
);

-- A deleted resource keeps its row, without a document, so that routers learn of the deletion.
CREATE TABLE resources (
    key TEXT {bytewise} PRIMARY KEY,
    id BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    document TEXT,
    bindings TEXT NOT NULL
);
CREATE INDEX resources_by_revision ON resources (revision);
-- The resources of a kind, and those of a team among them, are a range of keys.
CREATE INDEX present_resources ON resources (key) WHERE document IS NOT NULL;

-- So that a new rule is checked against its team's quota without counting the others.
CREATE TABLE rule_counts (team TEXT PRIMARY KEY, rules BIGINT NOT NULL);

-- The rules whose condition the index cannot use.
CREATE TABLE unindexed (key TEXT {bytewise} PRIMARY KEY);

-- `used` is a key, or `plugin/TEAM/NAME@VERSION`. `source` is that of a rule that uses it.
CREATE TABLE uses (
    used TEXT NOT NULL,
    used_by TEXT NOT NULL,
    source TEXT,
    PRIMARY KEY (used, used_by)
);
CREATE INDEX uses_by_user ON uses (used_by);

CREATE TABLE revisions (
    revision BIGINT PRIMARY KEY,
    author TEXT NOT NULL,
    at BIGINT NOT NULL
);

-- Holds no secrets.
CREATE TABLE history (
    key TEXT NOT NULL,
    revision BIGINT NOT NULL,
    document TEXT,
    bindings TEXT NOT NULL,
    PRIMARY KEY (key, revision)
);

-- `team` is null for what only the operator may see, and `revision` where none was made.
CREATE TABLE audit (
    id {serial} PRIMARY KEY,
    at BIGINT NOT NULL,
    author TEXT NOT NULL,
    revision BIGINT,
    team TEXT,
    action TEXT NOT NULL,
    subject TEXT NOT NULL
);
CREATE INDEX audit_by_team ON audit (team, id);

-- Revoking a token deletes its row.
CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    team TEXT NOT NULL,
    id TEXT NOT NULL,
    document TEXT NOT NULL,
    UNIQUE (team, id)
);

-- Each team has its own copy, so that knowing a digest gives no access to another team's code.
CREATE TABLE plugin_code (
    digest TEXT NOT NULL,
    team TEXT NOT NULL,
    uploaded_at BIGINT NOT NULL,
    code {bytes} NOT NULL,
    PRIMARY KEY (digest, team)
);

-- A deleted version keeps its row, without a digest, so that its number is never used again.
CREATE TABLE plugin_versions (
    plugin TEXT NOT NULL,
    version BIGINT NOT NULL,
    team TEXT NOT NULL,
    digest TEXT,
    revision BIGINT NOT NULL,
    PRIMARY KEY (plugin, version)
);
CREATE INDEX plugin_versions_by_code ON plugin_versions (digest, team);

CREATE TABLE started_sources (source_id BIGINT PRIMARY KEY);

CREATE TABLE checkpoints (
    source_id BIGINT NOT NULL,
    partition_id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    live BIGINT NOT NULL,
    apart TEXT NOT NULL,
    PRIMARY KEY (source_id, partition_id)
);

CREATE TABLE replays (
    id BIGINT PRIMARY KEY,
    rule TEXT NOT NULL,
    source_id BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    document TEXT NOT NULL,
    -- How far it got in each range. Null while it runs.
    reached TEXT
);
CREATE INDEX replays_by_rule ON replays (rule);
CREATE INDEX running_replays ON replays (id) WHERE reached IS NULL;

CREATE TABLE routers (
    name TEXT PRIMARY KEY,
    at BIGINT NOT NULL,
    report TEXT NOT NULL,
    activity {bytes}
);

-- At most one row: the API server that sends notifications, and what teams have been told.
CREATE TABLE notifier (
    id BIGINT PRIMARY KEY,
    holder TEXT NOT NULL,
    held_until BIGINT NOT NULL,
    version BIGINT NOT NULL,
    memory TEXT NOT NULL
);

-- Gaps and plugins' logs. Each journal keeps only its latest entries.
CREATE TABLE journals (
    id {serial} PRIMARY KEY,
    journal TEXT NOT NULL,
    entry TEXT NOT NULL
);
CREATE INDEX journals_in_order ON journals (journal, id);

-- How far one lane has loaded one partition into one table, and the token of a load under way.
-- It overrides the checkpoint.
CREATE TABLE loads (
    stream TEXT PRIMARY KEY,
    source_id BIGINT NOT NULL,
    version BIGINT NOT NULL,
    document TEXT NOT NULL
);

-- The first offset of a partition that is in none of a lane's files. It overrides the checkpoint.
-- A `writer` is the lane that wrote: a rule's own `lane`, or a replay's that stands in for it.
CREATE TABLE file_marks (
    writer BIGINT NOT NULL,
    partition_id TEXT NOT NULL,
    source_id BIGINT NOT NULL,
    next BIGINT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (writer, partition_id)
);

-- The sets of files that are committed, and not yet known to be published.
CREATE TABLE file_commits (
    id TEXT PRIMARY KEY,
    lane BIGINT NOT NULL,
    at BIGINT NOT NULL,
    document TEXT NOT NULL
);

-- Which offsets each set holds, for `replay --replace`. Without `paths` it cannot be replaced.
CREATE TABLE file_sets (
    id TEXT PRIMARY KEY,
    destination TEXT NOT NULL,
    lane BIGINT NOT NULL,
    writer BIGINT NOT NULL,
    at BIGINT NOT NULL,
    covers TEXT NOT NULL,
    paths TEXT,
    -- The replay that replaces it. It is doomed once that has ended.
    replaced_by BIGINT,
    doomed BIGINT NOT NULL
);
CREATE INDEX file_sets_by_lane ON file_sets (lane);
CREATE INDEX replaced_file_sets ON file_sets (replaced_by) WHERE replaced_by IS NOT NULL;

-- The schemas of Avro sources that have been let into the files at a path, in the order they came.
CREATE TABLE file_schemas (
    destination TEXT NOT NULL,
    path TEXT NOT NULL,
    place BIGINT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (destination, path, place)
);

-- The folders that wait for `_SUCCESS`. `ends` is where the source ended when one fell due.
CREATE TABLE file_markers (
    writer BIGINT NOT NULL,
    folder TEXT NOT NULL,
    lane BIGINT NOT NULL,
    source_id BIGINT NOT NULL,
    destination TEXT NOT NULL,
    due BIGINT NOT NULL,
    ends TEXT,
    complete BIGINT NOT NULL,
    PRIMARY KEY (writer, folder)
);
