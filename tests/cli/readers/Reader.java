// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/** Does what reader.c does, with both of Java's file interfaces. */
class Reader {
    public static void main(String[] names) throws IOException {
        for (String name : names) {
            Path path = Path.of(name);
            System.out.println(path.toRealPath());
            if (!Files.isDirectory(path)) {
                System.out.println(Files.readAllLines(path).get(0));
                continue;
            }
            List<String> entries =
                Files.list(path).map(entry -> entry.getFileName().toString()).sorted().toList();
            if (!entries.equals(Arrays.stream(new File(name).list()).sorted().toList()))
                throw new IOException("java.io and java.nio differ on " + name);
            entries.forEach(System.out::println);
        }
    }
}
