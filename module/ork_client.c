// SPDX-License-Identifier: GPL-2.0-only
/* A client, and the chains that it owns. */
#include <linux/slab.h>

#include "ork_chain.h"
#include "ork_client.h"
#include "ork_device.h"
#include "ork_image.h"

struct ork_client *ork_client_create(struct ork_dev *odev, struct drm_file *file)
{
	struct ork_client *client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);

	if (!client)
		return NULL;
	client->odev = odev;
	client->file = file;
	xa_init_flags(&client->chains, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	init_rwsem(&client->lock);
	INIT_LIST_HEAD(&client->turn);
	INIT_LIST_HEAD(&client->jobs);
	init_waitqueue_head(&client->verdicts);
	return client;
}

/* It must have no job left. */
void ork_client_destroy(struct ork_client *client)
{
	struct ork_kchain *chain;
	unsigned long handle;

	xa_for_each(&client->chains, handle, chain)
		ork_client_put_chain(chain);
	xa_destroy(&client->chains);
	kfree(client);
}

struct ork_kchain *ork_client_get_chain(struct ork_client *client, u32 handle)
{
	struct ork_kchain *chain;

	xa_lock(&client->chains);
	chain = xa_load(&client->chains, handle);
	if (chain)
		kref_get(&chain->ref);
	xa_unlock(&client->chains);
	return chain;
}

static void ork_client_release_chain(struct kref *ref)
{
	struct ork_kchain *chain = container_of(ref, struct ork_kchain, ref);

	mutex_lock(&chain->odev->hw_lock);
	ork_image_destroy_all(chain);
	mutex_unlock(&chain->odev->hw_lock);
	ork_chain_free(chain);
}

void ork_client_put_chain(struct ork_kchain *chain)
{
	kref_put(&chain->ref, ork_client_release_chain);
}
