ALTER TABLE rules ADD COLUMN added_by TEXT NOT NULL DEFAULT '';

UPDATE rules SET added_by = coalesce(
    (SELECT json_extract(detail, '$.by') FROM events WHERE event = 'rule.added' AND subject = rules.id),
    ''
);
