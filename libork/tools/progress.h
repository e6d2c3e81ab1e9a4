/* SPDX-License-Identifier: MIT */
/* Progress on stderr. Work that ends within a second shows none. */
#ifndef ORK_TOOLS_PROGRESS_H
#define ORK_TOOLS_PROGRESS_H

/* Says what is being done from now on. */
__attribute__((format(printf, 1, 2))) void progress(const char *format, ...);
/* Call this before printing anything else. */
void progress_end(void);

#endif /* ORK_TOOLS_PROGRESS_H */
