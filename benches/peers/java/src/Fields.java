import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.core.util.JsonRecyclerPools;

/** Reads the fields that rules name with Jackson's streaming parser, and skips the others. */
final class Fields {
  private static final JsonFactory JSON =
      JsonFactory.builder()
          .enable(JsonFactory.Feature.INTERN_PROPERTY_NAMES)
          .recyclerPool(JsonRecyclerPools.threadLocalPool())
          .build();

  final Field root = new Field(0);
  private int count = 1;

  /** A place in the event, and its index among the values that {@link #read} returns. */
  record Field(int slot, Map<String, Field> members) {
    Field(int slot) {
      this(slot, new HashMap<>());
    }
  }

  Field member(Field parent, String name) {
    // Jackson interns the names that it reads, so a look-up then compares no characters.
    return parent.members.computeIfAbsent(name.intern(), _ -> new Field(count++));
  }

  Object[] read(byte[] event) {
    Object[] values = new Object[count];
    try (JsonParser parser = JSON.createParser(ObjectReadContext.empty(), event)) {
      read(parser, parser.nextToken(), root, values);
    }
    return values;
  }

  private static void read(JsonParser parser, JsonToken token, Field field, Object[] values) {
    if (field == null) {
      parser.skipChildren();
    } else if (token == JsonToken.START_OBJECT) {
      for (String name; (name = parser.nextName()) != null; ) {
        read(parser, parser.nextToken(), field.members.get(name), values);
      }
    } else {
      values[field.slot] = value(parser, token);
    }
  }

  private static Object value(JsonParser parser, JsonToken token) {
    return switch (token) {
      case VALUE_STRING -> parser.getString();
      case VALUE_NUMBER_INT, VALUE_NUMBER_FLOAT -> parser.getDoubleValue();
      case VALUE_TRUE, VALUE_FALSE -> parser.getBooleanValue();
      case START_ARRAY -> {
        List<Object> elements = new ArrayList<>();
        while (parser.nextToken() != JsonToken.END_ARRAY) {
          elements.add(value(parser, parser.currentToken()));
        }
        yield elements;
      }
      default -> {
        parser.skipChildren();
        yield null;
      }
    };
  }
}
