import { useState } from "preact/hooks";
import type { Edge, Graph, Node } from "./graph";
import { HEALTH } from "./live";

/** The node under the pointer or the focus, whose edges stand out. */
interface Spot {
  column: number;
  place: number;
}

export function FlowGraph({ graph }: { graph: Graph }) {
  const [spot, setSpot] = useState<Spot>();
  const columns = [graph.sources, graph.middle, graph.destinations];
  const rows = Math.max(...columns.map(({ length }) => length));
  const busiest = Math.max(0.1, ...[...graph.incoming, ...graph.outgoing].map(({ rate }) => rate));
  // Each column is centred, and all nodes are equally high, so nothing needs measuring.
  const y = (column: number, place: number) =>
    (rows - (columns[column]?.length ?? 0)) / 2 + place + 0.5;

  const nodes = (column: number, title: string) => (
    <div class="graph-column">
      <h3 class="eyebrow">{title}</h3>
      <ul>
        {columns[column]?.map((node, place) => (
          <li key={node.title}>
            <NodeLink
              node={node}
              onSpot={(isOn) => setSpot(isOn ? { column, place } : undefined)}
            />
          </li>
        ))}
      </ul>
    </div>
  );

  const edges = (left: number, all: Edge[]) => (
    <div class="graph-edges">
      <svg viewBox={`0 0 1 ${rows}`} preserveAspectRatio="none" aria-hidden="true">
        {all.map(({ from, to, rate, health }) => {
          const [start, end] = [y(left, from), y(left + 1, to)];
          const isSpotted = spot?.place === { [left]: from, [left + 1]: to }[spot?.column ?? -1];
          return (
            <path
              key={`${from} ${to}`}
              class={HEALTH[health].tone}
              d={`M0 ${start}C.5 ${start} .5 ${end} 1 ${end}`}
              stroke-width={1.25 + 5 * Math.sqrt(rate / busiest)}
              stroke-dasharray={rate > 0 ? undefined : "3 4"}
              opacity={!spot || isSpotted ? 1 : 0.2}
            />
          );
        })}
      </svg>
    </div>
  );

  return (
    <div class="graph">
      {nodes(0, "Sources")}
      {edges(0, graph.incoming)}
      {nodes(1, graph.byTeam ? "Rules, by team" : "Rules")}
      {edges(1, graph.outgoing)}
      {nodes(2, "Destinations")}
    </div>
  );
}

function NodeLink({ node, onSpot }: { node: Node; onSpot(isOn: boolean): void }) {
  const [enter, leave] = [() => onSpot(true), () => onSpot(false)];
  return (
    <a
      class={`node ${HEALTH[node.health].tone}`}
      href={node.href}
      onPointerEnter={enter}
      onPointerLeave={leave}
      onFocus={enter}
      onBlur={leave}
    >
      <span class="strong clip" title={node.title}>
        {node.title}
      </span>
      <span class="figure">{node.rate}</span>
      <span class="muted clip node-detail">{node.detail}</span>
    </a>
  );
}
