/* Draws a simulation: a row per rank, a bar per message with a line to its reader, time across. */
#include "output.h"

#include <math.h>

enum {
    WIDTH = 880,
    LEFT = 118,
    RIGHT = 28,
    TOP = 62,
    BOTTOM = 42,
    ROW = 24,
    BAR = 7
};

typedef struct {
    FILE *svg;
    const topology_t *topology;
    double seconds;
} canvas_t;

static double x_of(const canvas_t *canvas, double seconds)
{
    return LEFT + (WIDTH - LEFT - RIGHT) * seconds / canvas->seconds;
}

static int middle_of(const canvas_t *canvas, int rank)
{
    return TOP + ROW * canvas->topology->vrank_of[rank] + ROW / 2;
}

static void draw_rows(const canvas_t *canvas)
{
    const topology_t *topology = canvas->topology;
    for (int node = 0; node < topology->nodes.clusters; node++) {
        const int top = TOP + ROW * topology->nodes.start[node];
        fprintf(canvas->svg,
                "<rect x='8' y='%d' width='%d' height='%d' fill='#f1f3f5'/>"
                "<text x='14' y='%d' class='dim'>node %d</text>\n",
                top + 1, WIDTH - 16, ROW * tier_size(&topology->nodes, node) - 2, top + 16, node);
    }
    for (int rank = 0; rank < topology->size; rank++) {
        fprintf(canvas->svg, "<text x='%d' y='%d' text-anchor='end'>rank %d</text>\n", LEFT - 6,
                middle_of(canvas, rank) + 4, rank);
    }
}

static void draw_axis(const canvas_t *canvas)
{
    const double decade = pow(10, floor(log10(canvas->seconds / 4)));
    const double ticks = canvas->seconds / decade;
    double step = decade;
    if (ticks > 8) {
        step *= ticks > 20 ? 5 : 2;
    }
    const int bottom = TOP + ROW * canvas->topology->size;
    for (int tick = 0; tick * step <= canvas->seconds; tick++) {
        const double x = x_of(canvas, tick * step);
        fprintf(canvas->svg,
                "<path d='M%.1f %dV%d' stroke='#d4d8dd'/>"
                "<text x='%.1f' y='%d' text-anchor='middle' class='dim'>%s</text>\n",
                x, TOP, bottom + 4, x, bottom + 18, format_seconds(tick * step).text);
    }
}

static void draw_legend(const canvas_t *canvas)
{
    static const char *const entries[][2] = {{"inside", "message inside a node"},
                                             {"across", "message between nodes"},
                                             {"reduce", "reduction"}};
    for (int i = 0; i < LENGTH(entries); i++) {
        fprintf(canvas->svg,
                "<rect x='%d' y='40' width='18' height='%d' class='%s'/><text x='%d' "
                "y='48'>%s</text>\n",
                14 + 190 * i, BAR, entries[i][0], 38 + 190 * i, entries[i][1]);
    }
}

static void draw_activity(const canvas_t *canvas, const activity_t *activity)
{
    const bool reduces = activity->peer == PEER_SELF;
    const bool crosses = !reduces && topology_node_of(canvas->topology, activity->rank) !=
                                         topology_node_of(canvas->topology, activity->peer);
    const char *style = "reduce";
    int drop = 0; /* below the middle of its rank's row */
    if (!reduces) {
        style = crosses ? "across" : "inside";
        drop = crosses ? BAR : -BAR;
    }
    const double left = x_of(canvas, activity->start);
    const double right = fmax(x_of(canvas, activity->end) - 0.6, left + 1.5);
    const int middle = middle_of(canvas, activity->rank);
    const int top = middle - BAR / 2 + drop;
    fprintf(canvas->svg,
            "<rect x='%.1f' y='%d' width='%.1f' height='%d' class='%s'><title>tile %zu, %s", left,
            top, right - left, BAR, style, activity->tile + 1,
            format_bytes((double)activity->bytes).text);
    if (reduces) {
        fputs("</title></rect>\n", canvas->svg);
        return;
    }
    fprintf(canvas->svg, " to rank %d</title></rect><path d='M%.1f %dL%.1f %d' class='%s'/>\n",
            activity->peer, right, top + BAR / 2, x_of(canvas, activity->arrival),
            middle_of(canvas, activity->peer), style);
}

void draw_timeline(FILE *svg, const question_t *question, const choice_t *choice,
                   const simulation_t *simulation)
{
    const canvas_t canvas = {svg, question->topology, fmax(simulation->seconds, 1e-6)};
    const int height = TOP + ROW * question->topology->size + BOTTOM;
    fprintf(svg,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='12'>\n"
            "<style>text{fill:#1c2127}.dim{fill:#5f6b7c}rect.inside{fill:#2d72d2}rect.across{fill:#"
            "d9730d}"
            "rect.reduce{fill:#1c2127}path.inside{stroke:#2d72d2;opacity:.45}"
            "path.across{stroke:#d9730d;opacity:.45}</style>\n"
            "<rect width='100%%' height='100%%' fill='#fff'/>\n"
            "<text x='14' y='24' font-size='14' font-weight='bold'>%s: %s</text>\n"
            "<text x='%d' y='%d' text-anchor='end' class='dim'>%zu tile%s, %s, simulated from the "
            "cost model</text>\n",
            WIDTH, height, WIDTH, height, describe_schedule(&choice->schedule).text,
            describe_question(question).text, WIDTH - 12, height - 6, simulation->tiles,
            simulation->tiles == 1 ? "" : "s", format_seconds(simulation->seconds).text);
    draw_legend(&canvas);
    draw_rows(&canvas);
    draw_axis(&canvas);
    for (int i = 0; i < simulation->activities.count; i++) {
        draw_activity(&canvas, &simulation->activities.items[i]);
    }
    fputs("</svg>\n", svg);
}
