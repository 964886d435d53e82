import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Date;
import java.util.HashMap;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;

/** Reads lines of a key, a tab and a value as a sink connector would, and prints the table that they make. */
class ReadTable {
    public static void main(String[] arguments) throws Exception {
        JsonConverter keys = new JsonConverter(), values = new JsonConverter();
        keys.configure(Map.of("schemas.enable", "true"), true);
        values.configure(Map.of("schemas.enable", "true"), false);
        Map<Struct, Struct> table = new HashMap<>();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] parts = line.split("\t", -1);
            Struct key = read(keys, parts[0]), value = read(values, parts[1]);
            if (value != null) {
                table.put(key, value);
            } else if (table.remove(key) == null) {
                throw new IllegalStateException("a tombstone for no row: " + key);
            }
        }
        table.forEach((key, value) -> System.out.println(describe(key) + "\t" + describe(value)));
    }

    static Struct read(JsonConverter converter, String json) {
        byte[] bytes = json.isEmpty() ? null : json.getBytes(StandardCharsets.UTF_8);
        Struct struct = (Struct) converter.toConnectData("topic", bytes).value();
        if (struct != null) {
            struct.validate();
        }
        return struct;
    }

    static String describe(Struct struct) {
        var fields = new StringJoiner(" ");
        for (Field field : struct.schema().fields()) {
            Object value = struct.get(field);
            Object shown = value instanceof Date time ? time.getTime() : value;
            fields.add(field.name() + "=" + value.getClass().getSimpleName() + ":" + shown);
        }
        return fields.toString();
    }
}
