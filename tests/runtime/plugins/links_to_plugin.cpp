// A library that is no plug-in, and is linked to one.
extern "C" const void* haft_plugin_entry();

extern "C" [[gnu::visibility("default")]] const void* entry_of_the_other() { return haft_plugin_entry(); }
