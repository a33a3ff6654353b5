// Look-ups through LLVM's GSYM reader. bench/peers.c describes the files.
#include <chrono>
#include <fstream>
#include <iostream>
#include <llvm/DebugInfo/GSYM/GsymReader.h>
#include <llvm/Support/MemoryBuffer.h>

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    std::vector<llvm::gsym::GsymReader> readers;
    std::vector<uint64_t> bases;
    std::ifstream builds(argv[2]), file(argv[3], std::ios::binary);
    std::string id, stem;
    for (uint64_t base; builds >> id >> base && std::getline(builds >> std::ws, stem);) {
        auto bytes = llvm::MemoryBuffer::getFile(stem + ".gsym");
        if (!bytes)
            return 1;
        readers.push_back(
            llvm::cantFail(llvm::gsym::GsymReader::copyBuffer((*bytes)->getBuffer())));
        bases.push_back(base);
    }
    struct place {
        uint32_t build, offset;
    };
    std::vector<place> places;
    for (place each{}; file.read(reinterpret_cast<char *>(&each), sizeof each);)
        places.push_back(each);

    std::vector<uint32_t> lines(places.size());
    std::chrono::duration<double> taken{};
    for (int warm_and_then_timed = 0; warm_and_then_timed < 2; warm_and_then_timed++) {
        auto start = std::chrono::steady_clock::now();
        for (size_t i = 0; i < places.size(); i++) {
            auto found = readers[places[i].build].lookup(bases[places[i].build] + places[i].offset);
            if (!found)
                llvm::consumeError(found.takeError());
            else if (!found->Locations.empty())
                lines[i] = found->Locations[0].Line;
        }
        taken = std::chrono::steady_clock::now() - start;
    }
    std::cout << taken.count() << '\n';
    for (uint32_t line : lines)
        std::cout << line << '\n';
}
