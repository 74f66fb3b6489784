/* For libFuzzer. The first byte picks the setting, and the rest is its text. */
#include <assert.h>

#include "settings/settings.h"
#include "support/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) {
        return 0;
    }
    static settings_t settings;
    const setting_t *setting = &setting_table[data[0] % SETTING_COUNT];
    char *text = strndup((const char *)data + 1, size - 1);
    const bool reset = settings_reset(&settings);
    assert(text != NULL && reset);

    if (!setting_apply(setting, text, &settings)) {
        assert(strstr(error_cause(), setting->name) != NULL);
    } else {
        /* What is accepted can be used. */
        const tuning_t *tuning = &settings.tuning;
        assert(tuning->scratch_bytes >= 1 << 20 && tuning->channels >= 0 && settings.timeout >= 0);
        const place_t places[] = {{.node = 1}, {.node = 1}, {.node = 2}, {.node = 3, .pod = 1}};
        topology_t *topology = topology_create(places, LENGTH(places));
        const collective_t collective = (collective_t)(size % COLLECTIVE_COUNT);
        const size_t bytes = (size_t)4 << size % 28;
        const question_t question = {topology,
                                     tuning,
                                     collective,
                                     bytes,
                                     rules_match(&settings.rules, collective, bytes, topology),
                                     ORDER_ANY};
        const choice_t choice = select_schedule(&question);
        assert(choice.schedule.algorithm != NULL && choice.tile_bytes > 0 && choice.seconds >= 0);
        topology_destroy(topology);
    }
    free(text);
    return 0;
}
