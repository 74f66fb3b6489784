#include "common/options.h"

#include <string.h>

#include "support/fault.h"

bool next_option(int count, char **words, const struct option *options, int *option,
                 const char **value)
{
    opterr = 0;
    *option = getopt_long(count, words, ":h", options, NULL);
    *value = optarg != NULL ? optarg : "";
    if (*option == ':' || *option == '?') {
        return FAIL(*option == ':' ? "%.64s needs a value" : "%.64s is not an option",
                    words[optind - 1]);
    }
    for (int i = 0; *option == 'h' && options[i].name != NULL; i++) {
        *option = strcmp(options[i].name, "help") == 0 ? i : *option;
    }
    return true;
}

bool expect_no_more_arguments(int count, char **words)
{
    return optind == count || FAIL("the argument \"%.64s\" is one too many", words[optind]);
}
