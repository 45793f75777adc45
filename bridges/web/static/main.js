// Loads and draws the view that the address names: #VIEW or #VIEW/ARGUMENT.

import * as agents from "./agents.js";
import { announce } from "./alerts.js";
import { contact, get, keepKey, Refusal, wishes } from "./api.js";
import { h, patch } from "./dom.js";
import { recallFields, rememberFields } from "./drafts.js";
import * as events from "./events.js";
import * as flags from "./flags.js";
import { now, setClock } from "./format.js";
import { addressOf, drawFrame } from "./frame.js";
import * as jobs from "./jobs.js";
import { listenForKeys } from "./keys.js";
import { follow, sleep, watchForSilence } from "./live.js";
import * as loops from "./loops.js";
import { loadNeeds } from "./needs.js";
import { noticesPath } from "./notices.js";
import { empty } from "./parts.js";
import * as rules from "./rules.js";
import * as spend from "./spend.js";
import { drawSteadily, refuseEarlyTaps } from "./steady.js";
import * as tonight from "./tonight.js";

// In the order of the navigation. keys.js gives each its number.
const views = {
  tonight,
  agents,
  loops,
  jobs,
  spend,
  flags,
  events,
  rules,
};
const main = document.querySelector("main");
const state = {
  views,
  current: null,
  argument: "",
  desk: null,
  data: null,
  needs: null, // for the count on Tonight's tab
  refusal: null,
  trouble: "",
  knownAt: null, // while there is trouble: until when the desk was as it is shown
  loggedOut: false,
};

// A busy night must not keep the daemon drawing timelines: after a load, the view rests a while.
const REST_FACTOR = 10;
const SHORTEST_REST_MS = 500;
const LONGEST_REST_MS = 5000;

let deskLoads = 0;
let viewLoads = 0;
let viewDue = false;
let resting = false;

const draw = () => drawSteadily(drawPage);

function drawPage() {
  contact.stale = Boolean(state.trouble);
  if (state.desk) Object.assign(state.desk, { stale: contact.stale, knownAt: state.knownAt });
  main.classList.toggle("stale", contact.stale);
  drawFrame(state);
  if (state.loggedOut) {
    patch(
      main,
      empty(
        "This browser is not logged in",
        "For a link, run ",
        h("code", "nightdesk open"),
        " where the daemon runs.",
      ),
    );
  } else if (state.desk) {
    const content = views[state.current].draw(state.desk, state.data, state.argument);
    patch(
      main,
      h(
        "div.view",
        { key: state.current },
        state.refusal &&
          !state.trouble &&
          h("p.caution", { key: "refusal", role: "alert" }, state.refusal),
        content,
      ),
    );
    recallFields(main);
  }
}

const UNREACHABLE = "The daemon cannot be reached.";

const troubled = (trouble) => ({
  trouble,
  knownAt: state.trouble ? state.knownAt : now() - (Date.now() - contact.heard) / 1000,
});

/** What every view needs. Resolves to whether the daemon answered. */
async function loadDesk() {
  const turn = ++deskLoads;
  let change;
  try {
    const [own, status, { approvals }, { notices, more }, { jobs }] = await Promise.all(
      ["/web/desk", "/status", "/approvals?status=pending", noticesPath(), "/jobs"].map(get),
    );
    setClock(own.now);
    const open = notices.filter((notice) => !own.dismissed.includes(notice.id));
    change = {
      desk: { ...own, status, approvals, jobs, notices: open, olderNotices: more },
      trouble: "",
      loggedOut: false,
    };
  } catch (error) {
    const cause = error instanceof Refusal ? `The daemon refuses: ${error.message}.` : UNREACHABLE;
    change = error.status === 401 ? { desk: null, trouble: "", loggedOut: true } : troubled(cause);
  }
  if (turn === deskLoads) {
    Object.assign(state, change);
    if (change.desk) announce(change.desk);
    draw();
  }
  return Boolean(change.desk);
}

async function loadView() {
  const turn = ++viewLoads;
  let change;
  try {
    change = { data: await views[state.current].load(state.argument), refusal: null };
  } catch (error) {
    change =
      error instanceof Refusal
        ? { data: null, refusal: error.message }
        : { refusal: "This view could not be brought up to date." };
  }
  if (turn !== viewLoads) return;
  Object.assign(state, change);
  const hasNeeds = state.current === "tonight";
  if (hasNeeds) state.needs = state.data;
  draw();
  if (!hasNeeds) await countNeeds(turn);
}

/** Only once another view is drawn, so that it does not wait for this. */
async function countNeeds(turn) {
  const needs = await loadNeeds().catch(() => null);
  if (!needs || turn !== viewLoads) return;
  state.needs = needs;
  drawSteadily(() => drawFrame(state));
}

async function refreshView() {
  viewDue = !document.hidden;
  if (resting) return;
  resting = true;
  while (viewDue) {
    viewDue = false;
    const began = performance.now();
    await loadView();
    await sleep(
      Math.min(SHORTEST_REST_MS + (performance.now() - began) * REST_FACTOR, LONGEST_REST_MS),
    );
  }
  resting = false;
}

function readAddress() {
  // The changes of a conversation are a part of its view.
  const [name, ...rest] = location.hash.slice(1).replace(/^changes\//, "agents/").split("/");
  const current = Object.hasOwn(views, name) ? name : "tonight";
  const argument = new URLSearchParams(`a=${rest.join("/")}`).get("a");
  const sameList = ["events", "loops"].includes(current);
  if (current !== state.current || (!sameList && argument !== state.argument)) state.data = null;
  Object.assign(state, { current, argument, refusal: null });
}

function navigate() {
  rememberFields(main);
  readAddress();
  draw();
  loadView();
}

keepKey();
refuseEarlyTaps();
readAddress();
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", refreshView);
wishes.addEventListener("draw", draw);
wishes.addEventListener("load", () => Promise.all([loadDesk(), loadView()]));
document.getElementById("skip").onclick = () => main.focus();
listenForKeys(views, (name) => {
  history.pushState(null, "", addressOf(name, views[name]));
  scrollTo(0, 0);
  navigate();
  main.focus({ preventScroll: true });
});
follow(() => {
  refreshView();
  return loadDesk();
});
watchForSilence(() => {
  if (!state.loggedOut) Object.assign(state, troubled(UNREACHABLE));
  draw();
});
