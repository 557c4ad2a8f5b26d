CREATE TABLE funnel_events (
    event text NOT NULL,
    user_id bigint NOT NULL,
    at timestamptz NOT NULL,
    app text,
    amount numeric(12, 2),
    rest jsonb
);
CREATE INDEX ON funnel_events (user_id, at);
