"""The bridge's tables, in the shape that the kit's `Records` works on."""

TABLES = """
CREATE TABLE telegram_updates (id INTEGER PRIMARY KEY, mark TEXT NOT NULL UNIQUE);
CREATE TABLE telegram_copies (
    bot INT NOT NULL, chat INT NOT NULL, message INT NOT NULL,
    notice INT NOT NULL, kind TEXT NOT NULL, shown TEXT NOT NULL, touched REAL NOT NULL,
    PRIMARY KEY (bot, chat, message)
);
CREATE INDEX telegram_copies_by_notice ON telegram_copies (notice);
CREATE INDEX telegram_copies_by_time ON telegram_copies (touched);
CREATE TABLE telegram_topics (
    bot INT NOT NULL, chat INT NOT NULL, conversation TEXT NOT NULL,
    thread INT NOT NULL, message INT, shown TEXT NOT NULL, touched REAL NOT NULL,
    PRIMARY KEY (bot, chat, conversation)
)
"""
DOWNLOADS = """
CREATE TABLE telegram_downloads (
    id INTEGER PRIMARY KEY, album TEXT, content TEXT NOT NULL, refused INT NOT NULL
)
"""
