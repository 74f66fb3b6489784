#include "common/options.h"

#include <string.h>

#include "support/error.h"

static int help_option(const struct option *options)
{
    int index = 0;
    while (strcmp(options[index].name, "help") != 0) {
        index++;
    }
    return index;
}

bool read_options(int count, char **words, const struct option *options, const char **given,
                  option_fn *visit, void *context)
{
    opterr = 0;
    for (int option; (option = getopt_long(count, words, ":h", options, NULL)) != -1;) {
        if (option == ':' || option == '?') {
            return FAIL(option == ':' ? "%.64s needs a value" : "%.64s is not an option",
                        words[optind - 1]);
        }
        option = option == 'h' ? help_option(options) : option;
        given[option] = optarg != NULL ? optarg : "";
        if (visit != NULL && !visit(context, option, given[option])) {
            return false;
        }
    }
    return true;
}

bool expect_no_more_arguments(int count, char **words)
{
    return optind == count || FAIL("the argument \"%.64s\" is one too many", words[optind]);
}
