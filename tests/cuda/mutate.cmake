# Copies the file FROM to TO with every match of the regular expression FIND replaced by REPLACE.
# With no match the copy is unchanged, and the test that expects it to be caught fails.
file(READ ${FROM} source)
string(REGEX REPLACE "${FIND}" "${REPLACE}" source "${source}")
file(WRITE ${TO} "${source}")
