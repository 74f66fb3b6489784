#include "ompi/selection.h"

#include <ompi/mca/pml/base/base.h>
#include <opal/mca/btl/base/base.h>

#include "support/array.h"

#include "support/text.h"

/* Registers the components that the real framework lacks, in a copy of it, and moves them over. */
static int load_the_rest(mca_base_framework_t *framework, const char *excluded)
{
    /* Leave out coll/cuda and coll/accelerator: they only stage GPU buffers again, and touch even
     * those that are not significant. */
    string_t loaded = {"cuda,accelerator,"};
    mca_base_component_list_item_t *item;
    OPAL_LIST_FOREACH (item, &framework->framework_components, mca_base_component_list_item_t) {
        string_add(&loaded, "%s,", item->cli_component->mca_component_name);
    }
    mca_base_framework_t rest = *framework;
    if (asprintf(&rest.framework_selection, "^%s%s", loaded.text, excluded) < 0) {
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    OBJ_CONSTRUCT(&rest.framework_components, opal_list_t);
    OBJ_CONSTRUCT(&rest.framework_failed_components, opal_list_t);
    const int status = mca_base_framework_components_register(&rest, MCA_BASE_REGISTER_DEFAULT);

    /* At the front, behind Open MPI's walk through this list, so that none registers twice. */
    opal_list_t *components = &framework->framework_components;
    opal_list_join(components, opal_list_get_first(components), &rest.framework_components);
    opal_list_t *failed = &framework->framework_failed_components;
    opal_list_join(failed, opal_list_get_end(failed), &rest.framework_failed_components);

    OBJ_DESTRUCT(&rest.framework_components);
    OBJ_DESTRUCT(&rest.framework_failed_components);
    free(rest.framework_selection);
    return status;
}

int load_underlying_components(const char *excluded, bool *names_gpuring)
{
    mca_base_framework_t *framework = &ompi_coll_base_framework;
    bool includes;
    char **names = NULL;
    const int status =
        mca_base_component_parse_requested(framework->framework_selection, &includes, &names);
    if (status != OPAL_SUCCESS) {
        return status;
    }
    const int count = includes ? opal_argv_count(names) : 0;
    *names_gpuring = false;
    for (int i = 0; i < count; i++) {
        *names_gpuring |= strcmp(names[i], "gpuring") == 0;
    }
    opal_argv_free(names);
    if (!*names_gpuring || count > 1) {
        return OMPI_SUCCESS;
    }
    /* Clear the selection, or Open MPI would filter the others out again when it opens the
     * framework. */
    free(framework->framework_selection);
    framework->framework_selection = NULL;
    return load_the_rest(framework, excluded);
}

void move_component_last(const mca_base_component_t *component)
{
    opal_list_t *components = &ompi_coll_base_framework.framework_components;
    mca_base_component_list_item_t *item;
    OPAL_LIST_FOREACH (item, components, mca_base_component_list_item_t) {
        if (strcmp(item->cli_component->mca_component_name, component->mca_component_name) == 0) {
            opal_list_remove_item(components, &item->super);
            opal_list_append(components, &item->super);
            return;
        }
    }
}

bool has_component(const ompi_communicator_t *comm, const char *name)
{
    mca_coll_base_avail_coll_t *enabled;
    OPAL_LIST_FOREACH (enabled, comm->c_coll->module_list, mca_coll_base_avail_coll_t) {
        if (strcmp(enabled->ac_component_name, name) == 0) {
            return true;
        }
    }
    return false;
}

static bool btl_is_fabric(const mca_btl_base_selected_module_t *btl)
{
    static const char *const others[] = {"self", "sm", "smcuda", "tcp", "vader"};
    for (int i = 0; i < LENGTH(others); i++) {
        if (strcmp(btl->btl_component->btl_version.mca_component_name, others[i]) == 0) {
            return false;
        }
    }
    return (btl->btl_module->btl_flags & MCA_BTL_FLAGS_SEND) != 0;
}

bool pml_is(const char *name)
{
    return strcmp(mca_pml_base_selected_component.pmlm_version.mca_component_name, name) == 0;
}

int pml_socket_count(void)
{
    if (!pml_is("ob1")) {
        return 0;
    }
    int count = 0;
    const mca_btl_base_selected_module_t *btl;
    OPAL_LIST_FOREACH (btl, &mca_btl_base_modules_initialized, mca_btl_base_selected_module_t) {
        count += strcmp(btl->btl_component->btl_version.mca_component_name, "tcp") == 0;
    }
    return count;
}

/* pml/cm drives libfabric, PSM2 or Portals, and by default leaves sockets to pml/ob1. */
bool pml_has_fabric(void)
{
    if (!pml_is("ob1")) {
        return pml_is("cm");
    }
    const mca_btl_base_selected_module_t *btl;
    OPAL_LIST_FOREACH (btl, &mca_btl_base_modules_initialized, mca_btl_base_selected_module_t) {
        if (btl_is_fabric(btl)) {
            return true;
        }
    }
    return false;
}
