import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import tools.jackson.databind.JsonNode;

/**
 * What a pattern asks of one field, in the forms that the workload uses.
 *
 * @param keys the values that pass, or their prefix; empty if a hash map cannot find them
 * @param prefix the length of the prefix, or zero for whole values
 */
record Clause(int slot, Predicate<Object> test, List<Object> keys, int prefix) {

  static Clause of(int slot, JsonNode choices) {
    JsonNode first = choices.get(0);
    if (first.has("prefix")) {
      String start = first.get("prefix").asString();
      Predicate<Object> test = value -> value instanceof String text && text.startsWith(start);
      return new Clause(slot, test, List.of(start), start.length());
    }
    if (first.has("numeric")) {
      return new Clause(slot, range(first.get("numeric")), List.of(), 0);
    }
    if (first.has("anything-but")) {
      List<Object> refused = values(first.get("anything-but"));
      return new Clause(slot, value -> !refused.contains(value), List.of(), 0);
    }
    List<Object> allowed = values(choices);
    return new Clause(slot, allowed::contains, allowed, 0);
  }

  boolean holds(Object[] values) {
    Object value = values[slot];
    if (value instanceof ArrayList<?> elements) {
      for (Object element : elements) {
        if (element != null && test.test(element)) {
          return true;
        }
      }
      return false;
    }
    return value != null && test.test(value);
  }

  private static List<Object> values(JsonNode list) {
    List<Object> values = new ArrayList<>();
    list.forEach(node -> values.add(node.isBoolean() ? node.asBoolean() : node.asString()));
    return List.copyOf(values);
  }

  private static Predicate<Object> range(JsonNode bounds) {
    double[] within = {Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY};
    for (int i = 0; i < bounds.size(); i += 2) {
      double bound = bounds.get(i + 1).asDouble();
      switch (bounds.get(i).asString()) {
        case ">=" -> within[0] = bound;
        case ">" -> within[0] = Math.nextUp(bound);
        case "<" -> within[1] = Math.nextDown(bound);
        default -> throw new IllegalArgumentException(bounds.toString());
      }
    }
    double low = within[0];
    double high = within[1];
    return value -> value instanceof Double number && number >= low && number <= high;
  }
}
