// How the module and its JavaScript name each other's functions.
#pragma once

#define WEB_IMPORT(module, name) __attribute__((import_module(#module), import_name(#name)))
#define WEB_EXPORT(name) __attribute__((export_name(#name)))
