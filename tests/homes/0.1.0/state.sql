BEGIN TRANSACTION;
CREATE TABLE activities_work (id TEXT PRIMARY KEY, updated REAL NOT NULL, body TEXT);
INSERT INTO "activities_work" VALUES('dhude65e',1.79823700350139951704e+09,'{"id": "dhude65e", "kind": "conversation", "number": -21, "label": "shop \u00b7 claude-code", "updated": 1798237003.5013995, "since": 1798237003.0442855, "goal": "Retry uploads in storage/client.py", "decision": "", "purpose": "", "notes": "", "refs": 1, "conversation": "dhude65e", "host": "", "checkout": "/srv/shop", "project": "/srv/shop", "branch": null, "head": "", "files": [], "uncommitted": [], "running": false, "live": true}');
CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    status TEXT NOT NULL,
    delivery TEXT NOT NULL,
    "by" TEXT,
    reason TEXT,
    conversation TEXT,
    turn INT NOT NULL,
    fingerprint TEXT NOT NULL,
    asker TEXT NOT NULL,
    key TEXT,
    created REAL NOT NULL,
    expires REAL NOT NULL,
    decided REAL,
    answers TEXT NOT NULL,
    subject TEXT NOT NULL
);
INSERT INTO "approvals" VALUES('3aepns','allowed','none','api',NULL,NULL,0,'5003fbb1f27ea956d0aa998b','',NULL,1.79823700353794240953e+09,2.11359700353794240958e+09,1.79823700363021230699e+09,'[]','{"kind": "shell", "tool": "shell", "body": "npm install", "language": "bash", "why": "`npm` is not known to be safe", "caution": "", "agent": "script", "host": "", "project": "/srv/shop", "cwd": "/srv/shop", "actor": "", "run": "", "paths": [], "rules": ["npm install"], "questions": [], "hold": "", "races_terminal": false}');
INSERT INTO "approvals" VALUES('ubgqub','pending','none',NULL,NULL,NULL,0,'f342067640a34330d4f21b35','','waiting',1.79823700366640973086e+09,2.11359700366640973099e+09,NULL,'[]','{"kind": "shell", "tool": "shell", "body": "git push", "language": "bash", "why": "`git push` publishes commits", "caution": "", "agent": "script", "host": "", "project": "/srv/shop", "cwd": "/srv/shop", "actor": "", "run": "", "paths": [], "rules": ["git push"], "questions": [], "hold": "", "races_terminal": false}');
CREATE TABLE buttons (
    token TEXT PRIMARY KEY,
    notice INT NOT NULL,
    plugin TEXT NOT NULL,
    action TEXT NOT NULL,
    ref TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "buttons" VALUES('39c3dfd8b7ca28c9c5397403',3,'approvals','project','ubgqub');
INSERT INTO "buttons" VALUES('50d40e587127a8b9dd2457fd',1,'approvals','project','3aepns');
INSERT INTO "buttons" VALUES('83d5eb66ffd2f5dd53a6d36f',1,'approvals','allow','3aepns');
INSERT INTO "buttons" VALUES('a9b04185c71d9df65f9d1a59',3,'approvals','deny','ubgqub');
INSERT INTO "buttons" VALUES('ad6c71a62f4af84c9c5e0a2f',3,'approvals','allow','ubgqub');
INSERT INTO "buttons" VALUES('ed57f1eb1a566e0cf84bee4f',1,'approvals','deny','3aepns');
CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    actor TEXT NOT NULL,
    native TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    request TEXT NOT NULL,
    prompt_request TEXT,
    granted INT NOT NULL DEFAULT 0,
    approval TEXT
);
CREATE TABLE channels (name TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO "channels" VALUES('telegram');
CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    host TEXT NOT NULL,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    project TEXT NOT NULL,
    cwd TEXT NOT NULL,
    state TEXT NOT NULL,
    turn INT NOT NULL,
    turn_started REAL,
    started REAL NOT NULL,
    seen REAL NOT NULL,
    focus TEXT NOT NULL,
    run TEXT NOT NULL,
    halted INT NOT NULL,
    UNIQUE (session, host, agent)
);
INSERT INTO "conversations" VALUES('dhude65e','','claude-code','s1','/srv/shop','/srv/shop','idle',1,NULL,1.7982370030411345959e+09,1.7982370030411345959e+09,'Retry uploads in storage/client.py','',0);
CREATE TABLE deliveries (
    notice INT NOT NULL,
    channel TEXT NOT NULL,
    due REAL,
    rank INT NOT NULL,
    rung INT NOT NULL DEFAULT 0,
    PRIMARY KEY (notice, channel)
) WITHOUT ROWID;
INSERT INTO "deliveries" VALUES(1,'telegram',NULL,2,1);
INSERT INTO "deliveries" VALUES(2,'telegram',NULL,1,1);
INSERT INTO "deliveries" VALUES(3,'telegram',NULL,0,1);
INSERT INTO "deliveries" VALUES(4,'telegram',NULL,5,1);
INSERT INTO "deliveries" VALUES(5,'telegram',NULL,5,1);
CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    ts REAL NOT NULL,
    source TEXT NOT NULL,
    event TEXT NOT NULL,
    subject TEXT,
    before TEXT,
    after TEXT,
    shadow INT NOT NULL,
    sentinel INT NOT NULL,
    conversation TEXT,
    detail TEXT NOT NULL
);
INSERT INTO "events" VALUES(1,1.79823700025677585606e+09,'daemon','daemon.started','daemon','stopped','running',0,0,NULL,'{"version": "0.1.0"}');
INSERT INTO "events" VALUES(2,1.79823700033862400051e+09,'activities','plugin.started','activities','off','running',0,0,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(3,1.79823700040246343611e+09,'burn','burn.ceilings','spend',NULL,NULL,0,1,NULL,'{"ceilings": [{"name": "daily_usd", "unit": "usd", "used": 0.0, "limit": 20.0, "resetsAt": 1798264800.0}]}');
INSERT INTO "events" VALUES(4,1.79823700040307307246e+09,'burn','plugin.started','burn','off','running',0,1,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(5,1.79823700061941957467e+09,'claude-code','plugin.started','claude-code','off','running',0,0,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(6,1.79823700067746472357e+09,'codex','plugin.started','codex','off','running',0,0,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(7,1.79823700075894379619e+09,'gemini-cli','plugin.started','gemini-cli','off','running',0,0,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(8,1.79823700076229906082e+09,'leftovers','plugin.started','leftovers','off','running',0,1,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(9,1.79823700078544974328e+09,'limit','plugin.started','limit','off','running',0,1,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(10,1.7982370010056424141e+09,'loop','plugin.started','loop','off','running',0,1,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(11,1.79823700110947203639e+09,'mailbox','plugin.started','mailbox','off','running',0,0,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(12,1.79823700121386504174e+09,'mcp','plugin.started','mcp','off','running',0,0,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(13,1.79823700122760319706e+09,'metrics','plugin.started','metrics','off','running',0,0,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(14,1.79823700123129487033e+09,'night','plugin.started','night','off','running',0,0,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(15,1.79823700139957451818e+09,'overlap','plugin.started','overlap','off','running',0,1,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(16,1.79823700148165416712e+09,'repeat','plugin.started','repeat','off','running',0,1,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(17,1.79823700148629879959e+09,'stall','plugin.started','stall','off','running',0,1,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(18,1.79823700252983498574e+09,'telegram','plugin.started','telegram','off','running',0,0,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(19,1.79823700259342360492e+09,'web','plugin.started','web','off','running',0,0,NULL,'{"mode": "on"}');
INSERT INTO "events" VALUES(20,1.79823700263962769508e+09,'jobs','job.loaded','greet',NULL,NULL,0,0,NULL,'{"origin": "config", "trigger": "At 09:00 on February 29"}');
INSERT INTO "events" VALUES(21,1.79823700304142737385e+09,'conversations','conversation.started','dhude65e',NULL,'idle',0,0,'dhude65e','{"agent": "claude-code", "host": "", "session": "s1", "project": "/srv/shop", "cwd": "/srv/shop", "run": "", "pid": null, "label": "shop \u00b7 claude-code"}');
INSERT INTO "events" VALUES(22,1.79823700304428553582e+09,'conversations','turn.started','dhude65e','idle','working',0,0,'dhude65e','{"label": "shop \u00b7 claude-code", "turn": 1, "agent": "claude-code", "host": "", "project": "/srv/shop", "cwd": "/srv/shop", "run": "", "pid": null, "prompt": "Retry uploads in storage/client.py", "typed": false}');
INSERT INTO "events" VALUES(23,1.79823700306699562072e+09,'telegram','telegram.health','poll','connecting','ok',0,0,NULL,'{"cause": ""}');
INSERT INTO "events" VALUES(24,1.7982370034305255413e+09,'conversations','call.started','dhude65e',NULL,NULL,0,0,'dhude65e','{"call": 1, "kind": "shell", "tool": "Bash", "actor": "", "summary": "ls", "fingerprint": "ef26a00bf0e027554dd20863", "verdict": "allow", "reason": "it only reads", "way": "allow", "rules": [], "project": "/srv/shop", "run": ""}');
INSERT INTO "events" VALUES(25,1.79823700348294067386e+09,'activities','activity.changed','dhude65e',NULL,NULL,0,0,'dhude65e','{"updated": 1798237003.0442855, "focus": "Retry uploads in storage/client.py", "plan": "", "kind": "conversation", "label": "shop \u00b7 claude-code", "since": 1798237003.0442855, "host": "", "checkout": "/srv/shop", "project": "/srv/shop", "branch": null, "files": [], "uncommitted": [], "running": true, "live": true}');
INSERT INTO "events" VALUES(26,1.79823700350139951704e+09,'conversations','turn.ended','dhude65e','working','idle',0,0,'dhude65e','{"label": "shop \u00b7 claude-code", "turn": 1, "seconds": 0.439, "failure": null, "resetsAt": null, "continuesItself": false, "run": "", "reply": "Done"}');
INSERT INTO "events" VALUES(27,1.79823700353826022154e+09,'approvals','approval.requested','3aepns',NULL,'pending',0,0,NULL,'{"kind": "shell", "summary": "npm install", "label": "shop \u00b7 script", "project": "/srv/shop", "run": "", "rules": ["npm install"], "why": "`npm` is not known to be safe"}');
INSERT INTO "events" VALUES(28,1.79823700353876352311e+09,'notices','notice.posted','1',NULL,NULL,0,0,NULL,'{"author": "approvals", "priority": "approval", "title": "shop \u00b7 script wants to run a command"}');
INSERT INTO "events" VALUES(29,1.7982370036307141781e+09,'approvals','approval.decided','3aepns','pending','allowed',0,0,NULL,'{"kind": "shell", "summary": "npm install", "label": "shop \u00b7 script", "project": "/srv/shop", "run": "", "rules": ["npm install"], "by": "api", "reason": null, "waited": 0.092}');
INSERT INTO "events" VALUES(30,1.79823700363083863263e+09,'policy','rule.added','vwrgxr',NULL,NULL,0,0,NULL,'{"scope": "project", "target": "/srv/shop", "rule": "npm install", "by": "api"}');
INSERT INTO "events" VALUES(31,1.7982370036310143471e+09,'notices','notice.posted','2',NULL,NULL,0,0,NULL,'{"author": "policy", "priority": "reply", "title": "New rule for project /srv/shop"}');
INSERT INTO "events" VALUES(32,1.79823700366660618786e+09,'approvals','approval.requested','ubgqub',NULL,'pending',0,0,NULL,'{"kind": "shell", "summary": "git push", "label": "shop \u00b7 script", "project": "/srv/shop", "run": "", "rules": ["git push"], "why": "`git push` publishes commits"}');
INSERT INTO "events" VALUES(33,1.79823700366700458524e+09,'notices','notice.posted','3',NULL,NULL,0,0,NULL,'{"author": "approvals", "priority": "approval", "title": "shop \u00b7 script wants to run a command"}');
INSERT INTO "events" VALUES(34,1.79823700383572745325e+09,'jobs','job.loaded','added',NULL,NULL,0,0,NULL,'{"origin": "owner", "trigger": "At 09:00 on February 29"}');
INSERT INTO "events" VALUES(35,1.79823700387537384033e+09,'activities','activity.changed','dhude65e',NULL,NULL,0,0,'dhude65e','{"updated": 1798237003.5013995, "focus": "Retry uploads in storage/client.py", "plan": "", "kind": "conversation", "label": "shop \u00b7 claude-code", "since": 1798237003.0442855, "host": "", "checkout": "/srv/shop", "project": "/srv/shop", "branch": null, "files": [], "uncommitted": [], "running": false, "live": true}');
INSERT INTO "events" VALUES(36,1.79823700392965459826e+09,'jobs','run.queued','8nzfvgmw',NULL,'queued',0,0,NULL,'{"job": "greet", "action": "notify", "trigger": "manual", "due": null, "changed": 0}');
INSERT INTO "events" VALUES(37,1.79823700396564650533e+09,'jobs','run.started','8nzfvgmw','queued','running',0,0,NULL,'{"job": "greet", "action": "notify", "attempt": 1, "denied": []}');
INSERT INTO "events" VALUES(38,1.79823700396592259407e+09,'notices','notice.posted','4',NULL,NULL,0,0,NULL,'{"author": "jobs", "priority": "routine", "title": "greet"}');
INSERT INTO "events" VALUES(39,1.79823700396602749818e+09,'jobs','run.ended','8nzfvgmw','running','succeeded',0,0,NULL,'{"job": "greet", "action": "notify", "seconds": 0.0, "reason": "", "exit": null}');
INSERT INTO "events" VALUES(40,1798237004.00434,'tokens','token.added','laptop',NULL,NULL,0,0,NULL,'{"local": false}');
INSERT INTO "events" VALUES(41,1.79823700401067590711e+09,'notices','notice.posted','5',NULL,NULL,0,0,NULL,'{"author": "tokens", "priority": "routine", "title": "A token was made for laptop"}');
INSERT INTO "events" VALUES(42,1.79823700410721278196e+09,'mailbox','mailbox.sent','6d7c16fb-9f44-4706-a049-ea2ef2dcc658',NULL,'sent',0,0,NULL,'{"sender": "a", "recipient": "b", "type": "note", "priority": "normal"}');
INSERT INTO "events" VALUES(43,1.79823700427694439882e+09,'claude-code','plugin.stopped','claude-code','running','off',0,0,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(44,1.79823700427723121636e+09,'codex','plugin.stopped','codex','running','off',0,0,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(45,1.79823700427732229229e+09,'gemini-cli','plugin.stopped','gemini-cli','running','off',0,0,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(46,1.79823700427758526804e+09,'mcp','plugin.stopped','mcp','running','off',0,0,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(47,1.7982370042776861191e+09,'metrics','plugin.stopped','metrics','running','off',0,0,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(48,1.79823700427790403363e+09,'web','plugin.stopped','web','running','off',0,0,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(49,1.79823700427813673021e+09,'activities','plugin.stopped','activities','running','off',0,0,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(50,1.79823700427822208403e+09,'loop','plugin.stopped','loop','running','off',0,1,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(51,1.79823700427829194069e+09,'mailbox','plugin.stopped','mailbox','running','off',0,0,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(52,1.79823700427835273746e+09,'night','plugin.stopped','night','running','off',0,0,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(53,1.79823700427842950817e+09,'overlap','plugin.stopped','overlap','running','off',0,1,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(54,1.79823700427897310251e+09,'burn','plugin.stopped','burn','running','off',0,1,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(55,1.79823700427907299994e+09,'leftovers','plugin.stopped','leftovers','running','off',0,1,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(56,1.79823700427914190294e+09,'limit','plugin.stopped','limit','running','off',0,1,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(57,1.79823700427920556066e+09,'repeat','plugin.stopped','repeat','running','off',0,1,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(58,1.79823700427926635742e+09,'stall','plugin.stopped','stall','running','off',0,1,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(59,1.7982370043165407181e+09,'telegram','plugin.stopped','telegram','running','off',0,0,NULL,'{"reason": "shutdown"}');
INSERT INTO "events" VALUES(60,1798237004.31676,'daemon','daemon.stopped','daemon','running','stopped',0,0,NULL,'{}');
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "facts" VALUES('activities:cursor','[26, 1798237003.5013995]');
INSERT INTO "facts" VALUES('guarded','{"server.host": "127.0.0.1", "jobs.sandbox": true, "policy.profile": "test", "policy.allow": [], "policy.ask": [], "policy.deny": ["terraform *"], "policy.relax": [], "policy.judge_all": false, "budget.daily_usd": 20.0, "budget.weekly_usd": null, "budget.run_usd": null, "budget.turn_usd": null, "budget.daily_tokens": null, "budget.weekly_tokens": null, "budget.run_tokens": null, "budget.turn_tokens": null, "budget.five_hour_percent": null, "budget.weekly_percent": null, "budget.reserve_percent": 0.0, "budget.day_starts": "06:00:00", "budget.prices": {}, "agents.claude-code.env": null, "flags.claude-code": true, "agents.codex.env": null, "agents.codex.command": null, "flags.codex": true, "agents.gemini-cli.env": null, "flags.gemini-cli": true, "limit.profile": null, "loop.profile": null, "loop.sandbox": null, "loop.network": null, "loop.read": null, "loop.write": null, "loop.metered_usd": null, "telegram.users": "1001", "telegram.chat": null, "telegram.api_url": "http://127.0.0.1:44861", "web.hosts": null}');
INSERT INTO "facts" VALUES('night:report','{"covered": 1798237002.872586, "sentOn": ""}');
INSERT INTO "facts" VALUES('written:audit.jsonl','60');
INSERT INTO "facts" VALUES('written:sentinel-events.jsonl','60');
CREATE TABLE findings (
    plugin TEXT NOT NULL,
    shadow INT NOT NULL,
    key TEXT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (plugin, shadow, key)
) WITHOUT ROWID;
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    origin TEXT NOT NULL,
    sender TEXT NOT NULL,
    text TEXT NOT NULL,
    created REAL NOT NULL,
    delivered REAL
);
CREATE TABLE job_trees (job TEXT PRIMARY KEY, snapshot BLOB NOT NULL);
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    origin TEXT NOT NULL,
    conversation TEXT,
    definition TEXT,
    created REAL NOT NULL,
    expires REAL,
    paused INT NOT NULL DEFAULT 0,
    trigger TEXT NOT NULL DEFAULT '',
    anchor REAL NOT NULL DEFAULT 0,
    -- Every occurrence up to this moment has run, or is on record as missed or skipped.
    cursor REAL NOT NULL DEFAULT 0,
    failures INT NOT NULL DEFAULT 0,
    failure_notice TEXT,
    run_count INT NOT NULL DEFAULT 0
);
INSERT INTO "jobs" VALUES('greet','config',NULL,NULL,1.79823700261391329763e+09,NULL,0,'ca6b580cf243d5ebd8fc4457',1798237002.638,1798237002.638,0,NULL,1);
INSERT INTO "jobs" VALUES('added','owner',NULL,'{"cron": "0 9 29 2 *", "notify": "Hi"}',1.79823700383529710769e+09,NULL,0,'ca6b580cf243d5ebd8fc4457',1798237003.836,1798237003.836,0,NULL,0);
CREATE TABLE ledger (
    agent TEXT NOT NULL,
    key TEXT NOT NULL,
    at REAL NOT NULL,
    conversation TEXT NOT NULL,
    project TEXT NOT NULL,
    run TEXT NOT NULL,
    model TEXT NOT NULL,
    input INT NOT NULL,
    output INT NOT NULL,
    cache_read INT NOT NULL,
    cache_write INT NOT NULL,
    usd REAL NOT NULL,
    guessed INT NOT NULL,
    PRIMARY KEY (agent, key)
) WITHOUT ROWID;
CREATE TABLE loop_runs (id TEXT PRIMARY KEY, ended REAL, state BLOB NOT NULL, diff TEXT);
CREATE TABLE loop_turns (run TEXT, number INT, state BLOB NOT NULL, PRIMARY KEY (run, number));
CREATE TABLE mailbox_agents (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT,
    session_id TEXT NOT NULL,
    pid INT NOT NULL,
    status TEXT NOT NULL DEFAULT 'idle',
    current_tool TEXT,
    current_task TEXT,
    iterations INT NOT NULL DEFAULT 0,
    tool_calls INT NOT NULL DEFAULT 0,
    seen REAL NOT NULL,
    beat REAL NOT NULL DEFAULT 0
);
CREATE TABLE mailbox_clients (id TEXT PRIMARY KEY, seen REAL NOT NULL, beat REAL NOT NULL DEFAULT 0);
CREATE TABLE mailbox_copies (entry INTEGER PRIMARY KEY, message INT NOT NULL, reader TEXT NOT NULL);
CREATE TABLE mailbox_journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    timestamp TEXT NOT NULL,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    data TEXT NOT NULL
);
INSERT INTO "mailbox_journal" VALUES(1,'2026-12-25T22:16:44.106Z','a','b','{"type": "message.sent", "messageId": "6d7c16fb-9f44-4706-a049-ea2ef2dcc658", "from": "a", "to": "b", "timestamp": "2026-12-25T22:16:44.106Z"}');
CREATE TABLE mailbox_messages (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    direct INT NOT NULL, -- certainly for one reader, so that any completion closes it
    type TEXT NOT NULL,
    priority TEXT NOT NULL,
    audience TEXT,
    reply_to TEXT,
    timestamp TEXT NOT NULL,
    expires_at TEXT, -- only where the sender set it
    kept_until TEXT NOT NULL,
    subject TEXT NOT NULL,
    body TEXT NOT NULL
);
INSERT INTO "mailbox_messages" VALUES(1,'6d7c16fb-9f44-4706-a049-ea2ef2dcc658','a','b',0,'note','normal',NULL,NULL,'2026-12-25T22:16:44.106Z','2036-12-22T22:16:44.106Z','2036-12-22T22:16:44.106Z','s','kept');
CREATE TABLE mailbox_receipts (
    message INT NOT NULL,
    reader TEXT NOT NULL,
    read TEXT,
    completed TEXT,
    outcome TEXT,
    PRIMARY KEY (message, reader)
) WITHOUT ROWID;
CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    created REAL NOT NULL,
    not_before REAL NOT NULL,
    priority TEXT NOT NULL,
    revision INT NOT NULL DEFAULT 1,
    rings INT NOT NULL DEFAULT 1,
    closed INT NOT NULL DEFAULT 0,
    content TEXT NOT NULL
);
INSERT INTO "notices" VALUES(1,'approval:3aepns','approvals',1.79823700353868055346e+09,1.79823700353868055346e+09,'approval',2,1,1,'{"title": "shop \u00b7 script wants to run a command", "text": "In /srv/shop\nWhy: `npm` is not known to be safe", "block": "npm install", "language": "bash", "footer": "\u2705 Allowed by api. (3aepns)", "priority": "approval", "buttons": [], "on_reply": {"label": "", "action": "reply", "id": "3aepns", "plugin": "approvals", "token": "0fdc8e946fd534d62cde154e"}, "conversation": null, "key": "approval:3aepns", "address": ""}');
INSERT INTO "notices" VALUES(2,'uc8shh5u9gn2dt7s','policy',1.79823700363098287584e+09,1.79823700363098287584e+09,'reply',1,1,0,'{"title": "New rule for project /srv/shop", "text": "", "block": "npm install", "language": "", "footer": "Added by api. To take it back: nightdesk policy remove vwrgxr", "priority": "reply", "buttons": [], "on_reply": null, "conversation": null, "key": "uc8shh5u9gn2dt7s", "address": ""}');
INSERT INTO "notices" VALUES(3,'approval:ubgqub','approvals',1.79823700366696643832e+09,1.79823700366696643832e+09,'approval',1,1,0,'{"title": "shop \u00b7 script wants to run a command", "text": "In /srv/shop\nWhy: `git push` publishes commits\nThe lower buttons would add: git push", "block": "git push", "language": "bash", "footer": "/allow ubgqub \u00b7 /deny ubgqub \u00b7 or reply to deny with a reason", "priority": "approval", "buttons": [[{"label": "Allow", "action": "allow", "id": "ubgqub", "plugin": "approvals", "token": "ad6c71a62f4af84c9c5e0a2f"}, {"label": "Deny", "action": "deny", "id": "ubgqub", "plugin": "approvals", "token": "a9b04185c71d9df65f9d1a59"}], [{"label": "Always in this project: git push", "action": "project", "id": "ubgqub", "plugin": "approvals", "token": "39c3dfd8b7ca28c9c5397403"}]], "on_reply": {"label": "", "action": "reply", "id": "ubgqub", "plugin": "approvals", "token": "bb63c42acbb077bca19e2228"}, "conversation": null, "key": "approval:ubgqub", "address": ""}');
INSERT INTO "notices" VALUES(4,'r52q289aqrct6qzq','jobs',1.79823700396588587765e+09,1.79823700396588587765e+09,'routine',1,1,0,'{"title": "greet", "text": "Hello", "block": "", "language": "", "footer": "", "priority": "routine", "buttons": [], "on_reply": null, "conversation": null, "key": "r52q289aqrct6qzq", "address": ""}');
INSERT INTO "notices" VALUES(5,'et7bcfm6zc9dmhgk','tokens',1.79823700401061725619e+09,1.79823700401061725619e+09,'routine',1,1,0,'{"title": "A token was made for laptop", "text": "", "block": "", "language": "", "footer": "", "priority": "routine", "buttons": [], "on_reply": null, "conversation": null, "key": "et7bcfm6zc9dmhgk", "address": ""}');
CREATE TABLE overlap_mutes (pair TEXT PRIMARY KEY);
CREATE TABLE overlap_pairs (
    pair TEXT, shadow INT, state TEXT, reason TEXT, nudged REAL, told TEXT, changed REAL,
    PRIMARY KEY (pair, shadow)
);
CREATE TABLE rules (
    id TEXT PRIMARY KEY,
    scope TEXT NOT NULL,
    host TEXT NOT NULL,
    target TEXT NOT NULL,
    rule TEXT NOT NULL,
    created REAL NOT NULL,
    UNIQUE (target, host, scope, rule)
);
INSERT INTO "rules" VALUES('vwrgxr','project','','/srv/shop','npm install',1.79823700363081383701e+09);
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    job TEXT NOT NULL,
    action TEXT NOT NULL,
    state TEXT NOT NULL,
    trigger TEXT NOT NULL,
    due REAL,
    created REAL NOT NULL,
    started REAL,
    ended REAL,
    attempts INT NOT NULL DEFAULT 0,
    exit INT,
    reason TEXT NOT NULL DEFAULT '',
    denied TEXT NOT NULL DEFAULT '[]',
    approval TEXT,
    changed TEXT NOT NULL DEFAULT '[]',
    log TEXT NOT NULL DEFAULT '',
    UNIQUE (job, due)
);
INSERT INTO "runs" VALUES('8nzfvgmw','greet','notify','succeeded','manual',NULL,1.79823700392956089969e+09,1.7982370039655363559e+09,1.79823700396595692629e+09,1,NULL,'','[]',NULL,'[]','');
CREATE TABLE telegram_copies (
    bot INT NOT NULL, chat INT NOT NULL, message INT NOT NULL,
    notice INT NOT NULL, kind TEXT NOT NULL, shown TEXT NOT NULL, touched REAL NOT NULL,
    PRIMARY KEY (bot, chat, message)
);
INSERT INTO "telegram_copies" VALUES(123456,1001,2,3,'text','bb21e00ede3dd00d5768307f',1.79823700377028822903e+09);
INSERT INTO "telegram_copies" VALUES(123456,1001,3,2,'text','81fa7bcb429ca5eaf00db07c',1.79823700392792701721e+09);
INSERT INTO "telegram_copies" VALUES(123456,1001,1,1,'text','7f8364ede4f41af8ca602891',1.79823700403531050676e+09);
INSERT INTO "telegram_copies" VALUES(123456,1001,4,4,'text','b08af2076e6becab80bfa92c',1.79823700416134500505e+09);
INSERT INTO "telegram_copies" VALUES(123456,1001,5,5,'text','9aed889720363b2957772133',1.79823700420718598363e+09);
CREATE TABLE telegram_topics (
    bot INT NOT NULL, chat INT NOT NULL, conversation TEXT NOT NULL,
    thread INT NOT NULL, message INT, shown TEXT NOT NULL, touched REAL NOT NULL,
    PRIMARY KEY (bot, chat, conversation)
);
CREATE TABLE telegram_updates (id INTEGER PRIMARY KEY, mark TEXT NOT NULL UNIQUE);
CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    local INT NOT NULL,
    created REAL NOT NULL
);
INSERT INTO "tokens" VALUES('laptop','cfc3888af043f97a7ce07e8e09dc4456eb19f561e18459210c58b1baba7cbc93',0,1.79823700396771478651e+09);
CREATE TABLE transcripts (
    path TEXT PRIMARY KEY,
    inode INT NOT NULL,
    position INT NOT NULL,
    memo TEXT NOT NULL,
    seen REAL NOT NULL
) WITHOUT ROWID;
CREATE TABLE versions (owner TEXT PRIMARY KEY, version INT NOT NULL);
INSERT INTO "versions" VALUES('core',1);
INSERT INTO "versions" VALUES('plugin-activities',1);
INSERT INTO "versions" VALUES('plugin-loop',1);
INSERT INTO "versions" VALUES('plugin-mailbox',1);
INSERT INTO "versions" VALUES('plugin-overlap',1);
INSERT INTO "versions" VALUES('plugin-telegram',1);
INSERT INTO "versions" VALUES('plugin-web',1);
CREATE TABLE web_dismissed (notice INT PRIMARY KEY, revision INT NOT NULL);
CREATE TABLE web_links (digest TEXT PRIMARY KEY, expires REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE web_sessions (
            cookie TEXT PRIMARY KEY, key TEXT NOT NULL, expires REAL NOT NULL
        ) WITHOUT ROWID;
CREATE INDEX events_by_name ON events (event, ts);
CREATE INDEX events_by_time ON events (ts);
CREATE INDEX notices_by_time ON notices (created);
CREATE INDEX deliveries_due ON deliveries (channel, rank, due) WHERE due IS NOT NULL;
CREATE INDEX conversations_by_time ON conversations (seen);
CREATE INDEX calls_by_conversation ON calls (conversation, fingerprint);
CREATE INDEX inbox_by_conversation ON inbox (conversation, delivered);
CREATE UNIQUE INDEX approvals_by_key ON approvals (asker, key) WHERE key IS NOT NULL;
CREATE INDEX approvals_pending ON approvals (expires) WHERE status = 'pending';
CREATE INDEX approvals_awaited ON approvals (conversation) WHERE delivery = 'awaited';
CREATE INDEX approvals_denied ON approvals (conversation, turn) WHERE status = 'denied';
CREATE INDEX approvals_at_terminal ON approvals (conversation) WHERE delivery = 'gave-way';
CREATE INDEX ledger_by_time ON ledger (at, usd, guessed);
CREATE INDEX ledger_by_run ON ledger (run) WHERE run != '';
CREATE INDEX runs_by_job ON runs (job, created);
CREATE INDEX runs_open ON runs (job) WHERE ended IS NULL;
CREATE INDEX loop_runs_ended ON loop_runs (ended);
CREATE INDEX mailbox_by_recipient
    ON mailbox_messages (recipient, timestamp, seq, kept_until, audience, direct, sender);
CREATE INDEX mailbox_by_sender ON mailbox_messages (sender, timestamp);
CREATE INDEX mailbox_by_time ON mailbox_messages (timestamp);
CREATE INDEX mailbox_by_end ON mailbox_messages (kept_until);
CREATE INDEX mailbox_copies_by_message ON mailbox_copies (message);
CREATE INDEX mailbox_journal_by_time ON mailbox_journal (timestamp);
CREATE INDEX telegram_copies_by_notice ON telegram_copies (notice);
CREATE INDEX telegram_copies_by_time ON telegram_copies (touched);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('calls',1);
INSERT INTO "sqlite_sequence" VALUES('notices',5);
INSERT INTO "sqlite_sequence" VALUES('mailbox_journal',1);
COMMIT;
