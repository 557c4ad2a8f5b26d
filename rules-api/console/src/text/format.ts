// Figures and times as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const small = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const whole = new Intl.NumberFormat("en");

export function figure(value: number): string {
  return (value < 10 ? small : compact).format(value);
}

export function rate(perSecond: number): string {
  return `${figure(perSecond)}/s`;
}

export function count(amount: number, noun?: string): string {
  if (noun === undefined) return whole.format(amount);
  return `${whole.format(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function percent(share: number): string {
  return `${figure(share * 100)}%`;
}

export function size(bytes: number): string {
  if (bytes < 1000) return `${Math.round(bytes)} B`;
  return bytes < 1e6 ? `${figure(bytes / 1e3)} kB` : `${figure(bytes / 1e6)} MB`;
}

export function duration(seconds: number): string {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

export function relative(time: Date): string {
  const seconds = (Date.now() - time.getTime()) / 1000;
  if (Math.abs(seconds) < 5) return "just now";
  return seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

export function clock(time: number | string): string {
  return new Date(time).toLocaleTimeString("en-GB");
}

/** `time_zone` becomes "Time zone". */
export function words(name: string): string {
  const spaced = name
    .replace(/[_-]/g, " ")
    .replace(/\b(ca|cors|cpu|id|sasl|tls|url)\b/g, (short) => short.toUpperCase());
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}
