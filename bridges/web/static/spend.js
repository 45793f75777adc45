// Spend against the ceilings.

import { get, redraw, reload, url } from "./api.js";
import { h } from "./dom.js";
import { amount, atTime, capital, compact, usd, when } from "./format.js";
import { choice, empty, firstFew, percent, section, table } from "./parts.js";
import { axis } from "./timeline.js";

export const title = "Spend";

const PERIODS = { daily: "Today", weekly: "This week" };

let scope = "daily";
let unit = "usd";

export async function load() {
  const asked = scope;
  const curve = await get(url`/web/spend?scope=${asked}`);
  return { curve, cost: await get(url`/cost?days=${curve.days}`), scope: asked };
}

export function meter({ used, limit }, name) {
  const share = limit ? Math.min(used / limit, 1) : 1;
  return h(
    `div.meter.${share >= 1 ? "bad" : share >= 0.8 ? "warn" : "busy"}`,
    { role: "meter", "aria-label": name, "aria-valuenow": Math.round(share * 100) },
    h("i", { style: { width: percent(share, 0, 1) } }),
  );
}

function chart({ start, end, now, points }, ceiling) {
  const total = points.at(-1)?.[unit] ?? 0;
  const most = Math.max(total, ceiling?.limit ?? 0) * 1.12 || 1;
  const step = [1, 2, 5, 10]
    .map((factor) => factor * 10 ** Math.floor(Math.log10(most / 5)))
    .find((size) => most / size <= 5);
  const levels = Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => index * step);
  const x = (moment) => (1000 * (moment - start)) / (end - start);
  const y = (value) => 100 - (100 * value) / most;
  const line = `M0 100${points.map((point) => `H${x(point.at)}V${y(point[unit])}`).join("")}H${x(now)}`;
  const words = `${amount(total, unit)}${ceiling ? ` of ${amount(ceiling.limit, unit)}` : ""} since ${when(start)}`;
  const height = (value) => ({ style: { bottom: percent(value, 0, most) } });
  return h(
    "figure.card",
    h("figcaption", h("b", amount(total, unit)), ` since ${when(start)}; resets ${atTime(end)}`),
    h(
      "div.chart",
      { role: "img", "aria-label": `Running total: ${words}` },
      levels.map((level) =>
        h(
          "div.level",
          height(level),
          h("span", unit === "usd" ? usd(level).replace(".00", "") : compact(level)),
        ),
      ),
      h(
        "svg",
        { viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": true },
        h("path.area", { d: `${line}V100Z` }),
        h("path.line", { d: line }),
      ),
      ceiling &&
        h(
          "div.ceiling",
          height(ceiling.limit),
          h("span", `Ceiling ${amount(ceiling.limit, unit)}`),
        ),
    ),
    axis(start, end),
  );
}

function gauge(ceiling, label) {
  return h(
    "li",
    h(
      "div.row.tight",
      h("b.grow", label),
      h("span", `${amount(ceiling.used, ceiling.unit)} of ${amount(ceiling.limit, ceiling.unit)}`),
    ),
    meter(ceiling, label),
    ceiling.resetsAt &&
      h("small", `${ceiling.reached ? "Reached; resets" : "Resets"} ${atTime(ceiling.resetsAt)}`),
  );
}

const sum = (lines) => ({
  usd: lines.reduce((total, line) => total + line.usd, 0),
  tokens: lines.reduce((total, line) => total + line.tokens, 0),
});

/** What has no row of its own, here or in the daemon's answer, is in one for all others. */
function breakdown(by, lines, total) {
  const spent = lines.filter((line) => line.tokens || line.usd);
  const [shown, more] = firstFew(`spend by ${by}`, spent, 10, () => false);
  const listed = sum(shown);
  const rest = { usd: Math.max(total.usd - listed.usd, 0), tokens: total.tokens - listed.tokens };
  const rows = [
    ...shown,
    ...(rest.tokens > 0 ? [{ ...rest, name: "All others" }] : []),
    { ...total, name: "Total" },
  ].map((line) => [
    line.name || `No ${by}`,
    compact(line.tokens),
    usd(line.usd) + (line.fallback ? "*" : ""),
  ]);
  return h(
    "div.card.figures",
    { key: by },
    table(`Spend by ${by}`, [capital(by), "Tokens", "Cost"], rows),
    more,
  );
}

export function draw(_, data) {
  if (!data) return null;
  const { curve, cost } = data;
  const gauges = [
    ...cost.ceilings.map((ceiling) => {
      const name = capital(curve.ceilings[ceiling.name] ?? "ceiling");
      return gauge(ceiling, ceiling.agent ? `${name}, ${ceiling.agent}` : name);
    }),
    ...cost.quotas.map(({ agent, window, percent: used, resetsAt }) =>
      gauge(
        { unit: "percent", used, limit: 100, resetsAt },
        `${agent}, ${window.replace("_", "-")} quota`,
      ),
    ),
  ];
  const tools = h(
    "div.row",
    choice(
      "Unit",
      { usd: "Dollars", tokens: "Tokens" },
      unit,
      (value) => ((unit = value), redraw()),
    ),
    choice("Period", PERIODS, scope, (value) => ((scope = value), reload())),
  );
  const total = sum(cost.byDay);
  const tables = [...(data.scope === "weekly" ? ["day"] : []), "project", "agent", "model"].map(
    (by) => breakdown(by, cost[`by${capital(by)}`], total),
  );
  return [
    section(
      "Spend over time",
      tools,
      chart(
        curve,
        cost.ceilings.find((ceiling) => ceiling.name === `${data.scope}_${unit}`),
      ),
    ),
    section(
      "Ceilings",
      null,
      gauges.length
        ? h("ul.card.list", gauges)
        : empty(
            "No ceiling is set",
            "Set ",
            h("code", "daily_usd"),
            " under ",
            h("code", "[budget]"),
            " in config.toml.",
          ),
    ),
    section(
      `Where it went ${PERIODS[data.scope].toLowerCase()}`,
      null,
      total.tokens || total.usd
        ? h("div.grid", tables)
        : empty("Nothing has been spent", "Usage is counted as attached agents work."),
      h(
        "p.muted",
        `Dollars are estimates at list prices (${cost.prices}), not a bill.`,
        cost.byModel.some((line) => line.fallback) &&
          " * Includes a model with no known price, charged a cautious estimate.",
        cost.unseenHosts.length > 0 && ` No usage has come from ${cost.unseenHosts.join(", ")}.`,
      ),
    ),
  ];
}
