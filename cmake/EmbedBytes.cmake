# Script: writes the file INPUT to OUTPUT, as C++ initialisers.
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(WRITE ${OUTPUT} "${bytes}")
