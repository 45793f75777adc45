-- When a job left the config. Its row stays, so that it is as it was if it comes back.
ALTER TABLE jobs ADD COLUMN removed REAL;
