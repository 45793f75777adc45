// Numbers and times as people say them. A moment is ISO text or Unix seconds.

let skew = 0;

/** Ages are measured by the daemon's clock, which a phone's may not agree with. */
export function setClock(moment) {
  skew = seconds(moment) - Date.now() / 1000;
}

export const now = () => Date.now() / 1000 + skew;
export const seconds = (moment) =>
  typeof moment === "string" ? Date.parse(moment) / 1000 : moment;

export function span(length) {
  const whole = Math.max(0, Math.round(length));
  const pair = (size, unit, part, partUnit) => {
    const rest = Math.floor((whole % size) / part);
    return `${Math.floor(whole / size)}${unit}${rest ? ` ${rest}${partUnit}` : ""}`;
  };
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m`;
  return whole < 86400 ? pair(3600, "h", 60, "m") : pair(86400, "d", 3600, "h");
}

export function ago(moment) {
  const age = now() - seconds(moment);
  return age < 60 ? "just now" : `${span(age)} ago`;
}

function formatter(options) {
  let format; // made at first use: each costs milliseconds
  return (moment) => {
    format ??= new Intl.DateTimeFormat(undefined, options);
    return format.format(seconds(moment) * 1000).replace(/\s/g, " ");
  };
}

export const exactClock = (moment) => new Date(seconds(moment) * 1000).toTimeString().slice(0, 8);
export const clock = (moment) => exactClock(moment).slice(0, 5);
export const weekday = formatter({ weekday: "short" });
export const day = formatter({ weekday: "short", month: "short", day: "numeric" });

const fullDate = formatter({ weekday: "short", month: "short", day: "numeric", year: "numeric" });
const year = (moment) => new Date(seconds(moment) * 1000).getFullYear();

/** As much of the date as is needed, which is none for today. */
function date(moment) {
  if (Math.abs(seconds(moment) - now()) < 3 * 86400)
    return day(moment) === day(now()) ? "" : weekday(moment);
  return (year(moment) === year(now()) ? day : fullDate)(moment);
}

export const when = (moment) => `${date(moment)} ${clock(moment)}`.trim();

/** After a verb: "at 16:07", or "on Sat at 16:07". */
export const atTime = (moment) => `${date(moment) && `on ${date(moment)} `}at ${clock(moment)}`;

export const usd = (value) =>
  (value ?? 0).toLocaleString("en-US", { style: "currency", currency: "USD" });
export const compact = (value) =>
  value.toLocaleString("en-US", { notation: "compact", maximumFractionDigits: 1 });
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function amount(value, unit) {
  if (unit === "usd") return usd(value);
  return unit === "tokens" ? `${compact(value)} tokens` : `${Math.round(value)}%`;
}
