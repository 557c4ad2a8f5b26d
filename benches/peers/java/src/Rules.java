import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntConsumer;
import tools.jackson.databind.JsonNode;

/** Hash-map dispatch: each rule is filed under its field with the most distinct values. */
final class Rules {
  private final Fields fields = new Fields();
  private final Table[] tables;

  private record Rule(int number, Clause[] clauses) {
    boolean holds(Object[] values) {
      for (Clause clause : clauses) {
        if (!clause.holds(values)) {
          return false;
        }
      }
      return true;
    }
  }

  private record Table(int slot, int prefix, Map<Object, List<Rule>> rules) {}

  Rules(List<JsonNode> patterns) {
    List<Rule> rules = new ArrayList<>();
    Map<Integer, Set<Object>> distinct = new HashMap<>();
    for (JsonNode pattern : patterns) {
      List<Clause> clauses = new ArrayList<>();
      collect(pattern, fields.root, clauses);
      rules.add(new Rule(rules.size(), clauses.toArray(Clause[]::new)));
      for (Clause clause : clauses) {
        distinct.computeIfAbsent(clause.slot(), _ -> new HashSet<>()).addAll(clause.keys());
      }
    }
    Map<List<Integer>, Table> filed = new HashMap<>();
    for (Rule rule : rules) {
      Clause best =
          List.of(rule.clauses).stream()
              .filter(clause -> !clause.keys().isEmpty())
              .max(Comparator.comparing(clause -> distinct.get(clause.slot()).size()))
              .orElseThrow();
      Table table =
          filed.computeIfAbsent(
              List.of(best.slot(), best.prefix()),
              _ -> new Table(best.slot(), best.prefix(), new HashMap<>()));
      for (Object key : Set.copyOf(best.keys())) {
        table.rules.computeIfAbsent(key, _ -> new ArrayList<>(1)).add(rule);
      }
    }
    tables = filed.values().toArray(Table[]::new);
  }

  /** Tells the number of each rule that the event matches. */
  void match(byte[] event, IntConsumer matched) {
    Object[] values = fields.read(event);
    for (Table table : tables) {
      Object value = values[table.slot];
      if (value instanceof ArrayList<?> elements) {
        elements.forEach(element -> dispatch(table, element, values, matched));
      } else {
        dispatch(table, value, values, matched);
      }
    }
  }

  private static void dispatch(Table table, Object key, Object[] values, IntConsumer matched) {
    if (table.prefix > 0 && key instanceof String text && text.length() > table.prefix) {
      key = text.substring(0, table.prefix);
    }
    List<Rule> candidates = table.rules.get(key);
    if (candidates != null) {
      for (Rule rule : candidates) {
        if (rule.holds(values)) {
          matched.accept(rule.number);
        }
      }
    }
  }

  private void collect(JsonNode pattern, Fields.Field parent, List<Clause> clauses) {
    for (Map.Entry<String, JsonNode> member : pattern.properties()) {
      Fields.Field field = fields.member(parent, member.getKey());
      if (member.getValue().isObject()) {
        collect(member.getValue(), field, clauses);
      } else {
        clauses.add(Clause.of(field.slot(), member.getValue()));
      }
    }
  }
}
