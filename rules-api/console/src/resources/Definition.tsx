import type { Resource } from "../api/types";
import { toYaml } from "../text/yaml";
import { Card } from "../ui/Page";

export function Definition({ resource }: { resource: Resource }) {
  return (
    <Card title="Definition">
      <pre class="code">{toYaml(resource)}</pre>
    </Card>
  );
}
