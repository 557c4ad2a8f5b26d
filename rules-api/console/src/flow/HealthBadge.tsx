import type { Api } from "../api/types";
import { count, duration } from "../text/format";
import { Badge } from "../ui/Badge";
import { HEALTH, type Health } from "./live";

export function HealthBadge({ health }: { health: Health }) {
  return <Badge tone={HEALTH[health].tone}>{HEALTH[health].label}</Badge>;
}

export function lagText(lag?: Api["Lag"] | null): string {
  if (!lag) return "unknown";
  return lag.events === 0 ? "none" : `${count(lag.events, "event")}, ${duration(lag.seconds)}`;
}
