// nightdesk's plug-in for OpenCode. It turns what happens here into hooks, each a run of the
// command that SETTINGS has for it, and carries out the replies. Every decision is the daemon's.
import { spawn } from "node:child_process"
import { appendFileSync, fstatSync, lstatSync, mkdirSync } from "node:fs"
import { homedir } from "node:os"
import { basename, dirname, isAbsolute, join, resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { isatty } from "node:tty"
import { isMainThread } from "node:worker_threads"

const DATA = join(process.env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "opencode")
const COMMAND = isMainThread && process.argv.find((word) => /^(run|acp|serve|web)$/.test(word))
const CAN_WAKE = COMMAND !== "run" && COMMAND !== "acp"
const WAITING = "A call is waiting. Answer on your phone, or run `nightdesk pending`."
const MARK = "x-reply-id" // a header
const TELLS_USAGE = /^data:.*"usage(Metadata)?": ?\{/

// OpenCode imports all plug-ins before it starts any.
if (SETTINGS.run) globalThis.nightdeskRun = true

// Gives the reply. Whatever goes wrong is a denial, which only the hooks that guard act on.
function fire(event, payload, signal) {
  const command = SETTINGS.hooks[event]?.[0].hooks[0].command
  if (!command || signal?.aborted) return Promise.resolve({})
  return new Promise((done, fail) => {
    const hook = spawn("/bin/sh", ["-c", command], { cwd: "/" })
    const [said, complaint] = [[], []]
    hook.stdout.on("data", (chunk) => said.push(chunk))
    hook.stderr.on("data", (chunk) => complaint.push(chunk))
    hook.on("error", fail).on("close", (status) => {
      if (status === 0) done(`${Buffer.concat(said)}` || '{"unheard": true}')
      else fail(new Error(`${Buffer.concat(complaint)}`.trim() || "its hook has failed"))
    })
    signal?.addEventListener("abort", () => hook.stdout.destroy()) // the client then leaves
    hook.stdin.on("error", () => {}).end(JSON.stringify({ ...payload, hook_event_name: event }))
  })
    .then((reply) => JSON.parse(reply))
    .catch((error) => ({ decision: "deny", reason: `nightdesk: ${error.message}`, failed: true }))
}

// Other plug-ins send prompts too, and those must not end away. A terminal's time of last access
// tells when a key was read, to within 8 s.
const wasTyped = () => !COMMAND && isatty(0) && Date.now() - fstatSync(0).atimeMs < 12_000

const untilTurnEnds = (session) => session.turn?.signal ?? AbortSignal.abort()
const wordsIn = (reply) => reply.hookSpecificOutput?.additionalContext

// Passes a model's reply on as it is, and has its counts noted as it begins and as it ends.
// Short of a final count, the note has the sizes from which the daemon estimates the rest.
function overheard(response, note, { body, signal }) {
  const [decoder, began] = [new TextDecoder(), Date.now()]
  let [rest, counts, received] = ["", undefined, 0]
  const sizes = () => ({ sent: body?.length ?? 0, received, seconds: (Date.now() - began) / 1000 })
  function see(line) {
    const event = JSON.parse(line.slice("data:".length))
    const inner = event.message ?? event.response ?? event.x_groq
    const told = Object.entries(event.usage ?? inner?.usage ?? (inner ?? event).usageMetadata)
    counts = { ...counts, ...Object.fromEntries(told.filter(([, count]) => count !== null)) }
  }
  const brokenOff = () => note({ counts, sizes: sizes() })
  signal?.addEventListener("abort", brokenOff)
  const listener = new TransformStream({
    transform(chunk, onward) {
      const lines = (rest + decoder.decode(chunk, { stream: true })).split("\n")
      rest = lines.pop()
      for (const line of lines) if (TELLS_USAGE.test(line)) quietly(() => see(line))
      if (!received) note({ counts, sizes: sizes() }, { isFirst: true })
      received += chunk.length
      onward.enqueue(chunk)
    },
    flush() {
      signal?.removeEventListener("abort", brokenOff) // it comes also after a whole reply
      note(counts ? { counts } : { sizes: sizes() })
    },
  })
  return new Response(response.body.pipeThrough(listener), response)
}

function quietly(action) {
  try {
    action()
  } catch {} // the owner's reply matters more than its count
}

const awaited = new Map() // what notes a reply's counts, by the mark on its request
globalThis.fetch = new Proxy(fetch, {
  async apply(send, _, [address, options]) {
    const response = await send(address, options)
    const mark = awaited.size && new Headers(options?.headers).get(MARK)
    const note = response.ok && response.body && awaited.get(mark)
    return note && awaited.delete(mark) ? overheard(response, note, options) : response
  },
})

export const Nightdesk = async ({ client, directory, worktree }) => {
  if (globalThis.nightdeskRun && !SETTINGS.run) return {}
  const sessions = new Map() // a subagent has a session of its own, below a `root`
  const dialogs = new Map()
  let servers = []
  let settings = {}
  let reports = Promise.resolve() // OpenCode does not wait for its events, so this keeps their order

  const toast = (message) => client.tui.showToast({ body: { message, variant: "info" } })
  const usageFile = (session) => join(DATA, "nightdesk", `${session.root}.jsonl`)
  const about = (session, fields) => ({
    session_id: session.root,
    agent_id: session.id === session.root ? "" : session.id,
    cwd: directory,
    pid: process.pid,
    transcript_path: usageFile(session),
    ...fields,
  })
  const report = (event, session, fields) =>
    (reports = reports.then(() => fire(event, about(session, fields))))
  const ask = (event, session, fields, signal) =>
    reports.then(() => fire(event, about(session, { ...fields, said: session.reply }), signal))

  async function meet(id) {
    if (!sessions.has(id)) {
      const { parentID } = (await client.session.get({ path: { id }, throwOnError: true })).data
      const root = parentID ? (await meet(parentID)).root : id
      if (!sessions.has(id)) sessions.set(id, { id, root, calls: new Map() })
    }
    return sessions.get(id)
  }

  function beginTurn(session) {
    session.resting?.abort()
    return (session.turn ??= new AbortController())
  }

  function noteUsage(session, row) {
    mkdirSync(dirname(usageFile(session)), { recursive: true })
    appendFileSync(usageFile(session), `${JSON.stringify({ at: Date.now() / 1000, ...row })}\n`)
  }

  // What the daemon, perhaps on another machine, cannot see of a path that is to be read.
  // One folder holds the long outputs of all conversations, and only this one's are its "output".
  async function kindOf(session, path) {
    const found = lstatSync(path, { throwIfNoEntry: false })
    if (found?.isDirectory()) return "folder"
    if (!found?.isFile() || dirname(path) !== join(DATA, "tool-output")) return "other"
    for (const { id } of [...sessions.values()].filter(({ root }) => root === session.root)) {
      const { data = [] } = await client.session.messages({ path: { id } })
      const parts = data.flatMap((message) => message.parts)
      if (parts.some((part) => part.state?.metadata?.outputPath === path)) return "output"
    }
    return "other"
  }

  async function guard(session, id, tool, args) {
    const signal = untilTurnEnds(session)
    const call = { tool_use_id: id, tool_name: tool, tool_input: args }
    call.mcp_server = servers.find((name) => tool.startsWith(`${name}_`))
    const path = { read: args?.filePath, grep: args?.path }[tool]
    if (typeof path === "string")
      call.path_is = await kindOf(session, isAbsolute(path) ? path : join(directory, path))
    // Given a file, it searches the whole folder.
    if (tool === "grep" && call.path_is === "output") args.include = basename(path)
    const hint = setInterval(toast, 4000, WAITING) // each is shown for 5 s
    const reply = await ask("PreToolUse", session, call, signal)
    clearInterval(hint)
    // OpenCode would still make the call of a turn that was broken off while this waited.
    if (signal.aborted) throw new Error("The turn has ended.")
    if (reply.decision === "deny") throw new Error(reply.reason)
    session.calls.set(id, call)
  }

  async function finish(session, id, outcome) {
    const call = session.calls.get(id)
    session.calls.delete(id)
    const duration = call?.answered && (Date.now() - call.answered) / 1000
    return call && wordsIn(await report("PostToolUse", session, { ...call, ...outcome, duration }))
  }

  async function raceDialog(session, kind, { id, tool, permission = kind, patterns, metadata }) {
    const call = session.calls.get(tool?.callID) ?? { tool_name: permission, tool_input: metadata }
    const dialog = { call, closed: new AbortController() }
    dialogs.set(id, dialog)
    const signal = AbortSignal.any([dialog.closed.signal, untilTurnEnds(session)])
    await sleep(500, null, { signal }) // under --auto it answers itself, and no phone should ring
    const rules = [settings, ...Object.values(settings.agent ?? {})].map((each) => each.permission)
    const cause = { permission, patterns, rules }
    dialog.asking = ask("PermissionRequest", session, { ...call, ...cause }, signal)
    const { decision, reason, answers, failed } = await dialog.asking
    if (signal.aborted || !decision || failed) return
    const allowed = decision === "allow"
    if (allowed || kind === "question") dialogs.delete(id)
    const body =
      kind === "question"
        ? { answers: (allowed ? answers : [reason]).map((words) => [words]) }
        : { reply: allowed ? "once" : "reject", message: reason }
    await client._client.post({ url: `/${kind}/${id}/reply`, body }) // no public method does this
  }

  function closeDialog(session, id, allowed) {
    const dialog = dialogs.get(id)
    if (!dialogs.delete(id)) return
    dialog.closed.abort()
    dialog.call.answered = Date.now()
    if (!allowed) session.calls.delete(dialog.call.tool_use_id)
    reports = Promise.all([reports, dialog.asking])
    report("DialogClosed", session, { ...dialog.call, allowed })
  }

  function notePart(session, { id, type, tokens, cost, ...part }) {
    if (type === "text" && part.time?.end) session.reply = part.text
    if (type === "tool" && part.state.status === "error")
      finish(session, part.callID, { error: part.state.error, is_over: true })
    if (type !== "step-finish") return
    noteUsage(session, { id: session.mark ?? id, ...session.model, tokens, cost })
    session.mark = undefined
  }

  async function endTurn(session) {
    const { turn, failure, reply: last_assistant_message } = session
    if (!turn) return // after an error it goes idle twice
    turn.abort()
    session.turn = session.failure = session.reply = undefined
    if (session.id !== session.root) return report("SubagentStop", session)
    quietly(() => noteUsage(session, { over: true }))
    const { signal } = (session.resting = new AbortController())
    const ending = { last_assistant_message, failure, is_over: !CAN_WAKE }
    let reply = await report("Stop", session, ending)
    while (CAN_WAKE && reply.unheard) {
      await sleep(10_000, null, { signal }) // until the daemon is back, or the next turn begins
      reply = await report("Stop", session, ending)
    }
    if (CAN_WAKE && reply.decision !== "block") reply = await ask("Idle", session, {}, signal)
    if (reply.decision !== "block") return
    session.wokenWith = reply.reason
    const body = { ...session.choices, parts: [{ type: "text", text: reply.reason }] }
    await client.session.promptAsync({ path: { id: session.id }, body })
  }

  // A plug-in may add a prompt that wants no reply, and then nothing tells of an end.
  async function endUnlessBegun(session) {
    const { signal } = session.turn
    await sleep(5000, null, { signal })
    if (!(await client.session.status()).data[session.id] && !signal.aborted) await endTurn(session)
  }

  // A subagent's prompt may name files with @, which OpenCode has read with no tool call.
  async function startSubagent(session, parts) {
    beginTurn(session)
    report("SubagentStart", session)
    for (const { id, filename } of parts.filter((part) => part.type === "file")) {
      const filePath = resolve(worktree, filename.replace(/^~(?=\/)/, homedir()))
      await guard(session, id, "read", { filePath }).catch((refusal) => {
        endTurn(session)
        throw refusal
      })
      await finish(session, id, { is_over: true })
    }
  }

  async function hear(type, event) {
    const session = sessions.get(event.sessionID)
    if (!session) return
    const [kind, what] = type.split(".")
    if (type === "message.part.updated") notePart(session, event.part)
    else if (type === "session.error") session.failure ??= event.error
    else if (event.status?.next > Date.now() + 60_000) report("Retry", session, event.status)
    else if (type === "session.idle") await endTurn(session)
    else if (kind !== "permission" && kind !== "question") return
    else if (what !== "asked")
      closeDialog(session, event.requestID, what === "replied" && event.reply !== "reject")
    else if (COMMAND !== "run") await raceDialog(session, kind, event) // `run` answers at once
  }

  return {
    async config(config) {
      settings = config
      config.mcp = { ...config.mcp, ...SETTINGS.servers }
      servers = Object.keys(config.mcp).map((name) => name.replace(/[^\w-]/g, "_"))
      servers.sort((one, other) => other.length - one.length)
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      const session = await meet(sessionID)
      if (session.id !== session.root) return startSubagent(session, parts)
      const said = parts.filter((part) => part.type === "text" && !part.synthetic)
      const prompt = said.map((part) => part.text).join("\n")
      const typed = said.length > 0 && prompt !== session.wokenWith && wasTyped()
      const joins_turn = Boolean(session.turn)
      const { providerID, modelID, variant } = message.model
      session.choices = { agent: message.agent, model: { providerID, modelID }, variant }
      beginTurn(session)
      const reply = await report("UserPromptSubmit", session, { prompt, typed, joins_turn })
      if (reply.failed && SETTINGS.run) throw new Error(reply.reason)
      endUnlessBegun(session).catch(() => {})
      if (reply.systemMessage) toast(reply.systemMessage)
      const id = `${parts.at(-1)?.id ?? "prt_"}n` // parts are ordered by their ids
      const words = { id, sessionID, messageID: message.id, type: "text", synthetic: true }
      if (wordsIn(reply)) parts.push({ ...words, text: wordsIn(reply) })
    },
    async "chat.params"({ sessionID, agent }) {
      const session = await meet(sessionID).catch(() => {})
      if (!session || agent === "title") return // it asks for names beside any turn
      session.failure = session.reply = undefined // it goes on, so neither was its last word
      const reply = await ask("PreModelRequest", session, {}, beginTurn(session).signal)
      if (reply.decision !== "deny" || (reply.failed && !SETTINGS.run)) return
      session.failure = { name: "MessageAbortedError" }
      toast(reply.reason)
      throw new Error("nightdesk has ended this turn.") // a "500" in the reason would be retried
    },
    async "chat.headers"({ sessionID, agent, model }, { headers }) {
      const session = await meet(sessionID).catch(() => {})
      if (!session) return
      const id = (headers[MARK] = crypto.randomUUID())
      const named = { provider: model.providerID, model: model.api.id }
      const row = { id, ...named, rates: model.cost, is_title: agent === "title" }
      if (!row.is_title) Object.assign(session, { mark: id, model: named })
      awaited.set(id, (heard, { isFirst } = {}) => {
        if (!(isFirst && row.is_title)) quietly(() => noteUsage(session, { ...row, ...heard }))
      })
    },
    async "tool.execute.before"({ sessionID, callID, tool }, { args }) {
      await guard(await meet(sessionID), callID, tool, args)
    },
    async "tool.execute.after"({ sessionID, callID }, result) {
      const output = result?.output ?? JSON.stringify(result?.content)
      const exit = result?.metadata?.exit
      const error = exit ? `Exit code ${exit}\n${output}` : ""
      const session = await meet(sessionID)
      const words = await finish(session, callID, { output, error, is_over: !session.turn })
      // An MCP tool's result has a list in place of the text.
      if (words && result.content) result.content.push({ type: "text", text: words })
      else if (words) result.output += `\n\n${words}`
    },
    event: ({ event }) => hear(event.type, event.properties).catch(() => {}),
    async dispose() {
      for (const session of sessions.values()) {
        if (session.turn) quietly(() => noteUsage(session, { over: true }))
        session.turn?.abort()
        session.resting?.abort()
        if (session.id === session.root) report("SessionEnd", session, { reason: "exit" })
      }
      await reports
    },
  }
}
