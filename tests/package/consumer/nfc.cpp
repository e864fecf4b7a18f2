// Prints é as one character, which only a program that was given utf8proc can.
#include <iostream>
#include <tinylm/text/unicode/nfc.hpp>

int main() { std::cout << tinylm::to_nfc("e\u0301") << "\n"; }
