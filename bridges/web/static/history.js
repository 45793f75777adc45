// The turns and calls of the conversation in view. The daemon sends only the newest, so what has
// been shown is kept here: nothing vanishes while it is being read.

import { get, redraw, Refusal, toast, url } from "./api.js";

const MOST_FOLLOWED = 300; // calls of one turn that gather by themselves
const MORE_CALLS = 100;
const MORE_TURNS = 10;
const UNSETTLED = ["running", "waiting", "put-off"];

let held = {};

const callsBefore = async (id, turn, seq, limit) =>
  (await get(url`/conversations/${id}/turns/${turn}/calls?before=${seq}&limit=${limit}`)).calls;

/** Puts the calls of `before`, the same turn as it was, in front of those that `turn` has now. */
async function keepCalls(id, turn, before) {
  if (!before?.calls.length || turn.calls.length === turn.callCount) return;
  const isJoined = () => turn.calls[0].seq <= before.calls.at(-1).seq;
  if (!isJoined())
    turn.calls.unshift(...(await callsBefore(id, turn.number, turn.calls[0].seq, MORE_CALLS)));
  if (!isJoined()) return;
  const renewed = async (call) =>
    UNSETTLED.includes(call.outcome)
      ? ((await callsBefore(id, turn.number, call.seq + 1, 1))[0] ?? call)
      : call;
  const kept = before.calls.filter((call) => call.seq < turn.calls[0].seq);
  const calls = [...(await Promise.all(kept.map(renewed))), ...turn.calls];
  turn.calls = calls.slice(-Math.max(before.calls.length, MOST_FOLLOWED));
}

async function fetchAccount(id, turn) {
  if (!turn) return get(url`/conversations/${id}`);
  const [account, one] = await Promise.all([
    get(url`/conversations/${id}?turns=1&calls=1`),
    get(url`/conversations/${id}/turns/${turn}`),
  ]);
  return { ...account, turns: [one], older: null, removed: "" };
}

/** With all its turns that are in hand, or with only `turn`. */
export async function loadAccount(id, turn) {
  const place = `${id}/${turn}`;
  const account = await fetchAccount(id, turn);
  if (held.place === place && account.turns.length) {
    const { turns, older, removed } = held.account;
    const was = (number) => turns.find((one) => one.number === number);
    await Promise.all(account.turns.map((one) => keepCalls(id, one, was(one.number))));
    const first = account.turns[0].number;
    if (was(first) && turns[0].number < first) {
      account.turns.unshift(...turns.filter((one) => one.number < first));
      Object.assign(account, { older, removed });
    }
  }
  held = { place, account };
  return account;
}

async function showMore(fetch) {
  try {
    await fetch();
  } catch (error) {
    toast(error instanceof Refusal ? error.message : "The daemon did not answer.", true);
  }
  redraw();
}

export const loadEarlierTurns = ({ conversation: { id }, older }) =>
  showMore(async () => {
    const more = await get(url`/conversations/${id}/turns?before=${older}&limit=${MORE_TURNS}`);
    const { account } = held;
    if (account.conversation.id === id && account.older === older)
      Object.assign(account, more, { turns: [...more.turns, ...account.turns] });
  });

export const loadEarlierCalls = (id, { number, calls: [first] }) =>
  showMore(async () => {
    const calls = await callsBefore(id, number, first.seq, MORE_CALLS);
    held.account.turns.find((turn) => turn.calls[0]?.seq === first.seq)?.calls.unshift(...calls);
  });
