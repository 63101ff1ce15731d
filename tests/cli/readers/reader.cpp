// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Does what reader.c does.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>

namespace fs = std::filesystem;

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		std::set<std::string> lines;
		std::string line;

		std::cout << fs::canonical(argv[i]).string() << '\n';
		if (fs::is_directory(argv[i])) {
			for (const auto &entry : fs::directory_iterator(argv[i]))
				lines.insert(entry.path().filename());
		} else if (std::getline(std::ifstream(argv[i]), line)) {
			lines.insert(line);
		}
		for (const auto &text : lines)
			std::cout << text << '\n';
	}
}
