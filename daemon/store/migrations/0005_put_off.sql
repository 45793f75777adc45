ALTER TABLE approvals ADD COLUMN put_off INT NOT NULL DEFAULT 0;
ALTER TABLE approvals ADD COLUMN place REAL NOT NULL DEFAULT 0;
ALTER TABLE approvals ADD COLUMN choice TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN result TEXT;
ALTER TABLE approvals ADD COLUMN output TEXT NOT NULL DEFAULT '';
UPDATE approvals SET place = created WHERE status = 'pending';
CREATE INDEX approvals_offered ON approvals (conversation) WHERE delivery = 'offered';
CREATE INDEX approvals_to_carry_out ON approvals (result) WHERE result IN ('due', 'begun');
