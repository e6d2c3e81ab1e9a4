// SPDX-License-Identifier: MIT
/*
 * What `ork run` preloads. A program may never look for backends, and in Python ggml comes late
 * and privately. So this loads ours when a copy of ggml is first asked for its devices.
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "../run.h"

size_t ggml_backend_dev_count(void);
void *ggml_backend_dev_by_name(const char *name);

static void *library_at(const void *address)
{
	Dl_info info;

	return dladdr(address, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static void *loader_in(void *library)
{
	return library ? dlsym(library, "ggml_backend_load") : NULL;
}

/* The ggml that @caller would have reached without us. A tail call hides it, so then any. */
static void *find_loader(const void *caller)
{
	void *load = loader_in(RTLD_NEXT) ?: loader_in(library_at(caller));

	for (const struct link_map *map = _r_debug.r_map; !load && map; map = map->l_next)
		load = loader_in(library_at(map->l_ld));
	return load;
}

static int compare(const void *a, const void *b)
{
	return a < b ? -1 : a > b;
}

/* Returns that ggml's own function of this @name. */
static void *serve(const void *caller, const char *name)
{
	static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	static void *served;
	static int busy, told;
	void *(*load)(const char *path) = find_loader(caller), *ggml = library_at(load);
	void *(*find)(const char *name) = dlsym(ggml, "ggml_backend_dev_by_name");

	if (!load) {
		if (!__atomic_exchange_n(&told, 1, __ATOMIC_RELAXED))
			fputs("ork: not using the NPU: this ggml is too old to load a backend\n",
			      stderr);
		end_if_required();
		return dlsym(RTLD_NEXT, name) ?: dlsym(library_at(caller), name);
	}
	pthread_mutex_lock(&lock);
	/* A program that loads its backends itself does so only if it finds none. */
	if (!busy++ && getenv(RUN_BACKEND) && !tfind(ggml, &served, compare) && find("CPU") &&
	    tsearch(ggml, &served, compare) && !find("ORK") && !load(getenv(RUN_BACKEND)))
		end_if_required();
	busy--;
	pthread_mutex_unlock(&lock);
	return dlsym(ggml, name);
}

size_t ggml_backend_dev_count(void)
{
	return ((size_t(*)(void))serve(__builtin_return_address(0), __func__))();
}

void *ggml_backend_dev_by_name(const char *name)
{
	return ((void *(*)(const char *))serve(__builtin_return_address(0), __func__))(name);
}

/* The command may be a shell or another wrapper, so only some are known to need a ggml. */
__attribute__((constructor)) static void start(void)
{
	const char *name = program_invocation_short_name;

	if (loader_in(RTLD_NEXT)) {
		ggml_backend_dev_count();
	} else if (!strncmp(name, "llama-", 6) || !strncmp(name, "whisper-", 8)) {
		fputs("ork: not using the NPU: ggml is no shared library in this program; build it with -DBUILD_SHARED_LIBS=ON\n",
		      stderr);
		end_if_required();
	}
}
