# Script: writes the pages in the folder PAGES to OUTPUT, as C++ initialisers.
file(GLOB pages ${PAGES}/*.md)
set(code "")
foreach(page ${pages})
  cmake_path(GET page STEM id)
  file(READ ${page} markdown)
  string(APPEND code "{\"${id}\", R\"page(${markdown})page\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")
