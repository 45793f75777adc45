// What a run needs beside nightdesk's plug-in. It loads only if that does.
import { existsSync, realpathSync } from "node:fs"
import { homedir } from "node:os"
import { dirname, isAbsolute, join, resolve } from "node:path"
import { fileURLToPath } from "node:url"

export { Nightdesk } from "./gate.js"

const NOTHING = join(import.meta.dir, "nothing.js")
const isIn = (folder, path) => resolve(path).startsWith(join(folder, "/"))
const upTo = (top, at) => (at === top || at === "/" ? [at] : [at, ...upTo(top, dirname(at))])

// Told to ignore a project's config, OpenCode still imports the plug-ins in it, at the first prompt.
function onlyOwnersCode({ path, importer }) {
  const file = path.startsWith("file:") ? fileURLToPath(path) : path
  if (!isIn("/$bunfs", importer) || !isAbsolute(file)) return
  const trusted = ["/$bunfs", join(homedir(), ".opencode"), ...SETTINGS.trusted]
  if (!trusted.some((folder) => isIn(folder, file))) return { path: NOTHING }
}

// Those it does ignore. A link could have any of the owner's files sent to the model.
function instructions(top, directory) {
  const named = (name) => upTo(top, directory).map((folder) => join(folder, name))
  const found = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"].map((name) => named(name).filter(existsSync))
  const files = found.find((each) => each.length) ?? []
  return files.filter((file) => isIn(top === "/" ? dirname(file) : top, realpathSync(file)))
}

export const NightdeskRun = async ({ directory, worktree }) => ({
  async config(config) {
    Bun.plugin({ name: "nightdesk", setup: (on) => on.onResolve({ filter: /./ }, onlyOwnersCode) })
    config.instructions = [...(config.instructions ?? []), ...instructions(worktree, directory)]
    delete config.default_agent // there is none such, so until now no prompt could be taken
  },
  async event({ event: { properties } }) {
    if (properties.status?.type === "retry") console.log(JSON.stringify(properties.status))
  },
})
