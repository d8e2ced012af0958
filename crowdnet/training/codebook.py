"""Start the whitening from PCA and the words from k-means."""

import torch
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits
from torch import Tensor

from crowdnet.model.encoders import CellEncoder, WeightedVLAD

MAX_DESCRIPTORS = 20_000
MAX_BETA = 4.0


@torch.no_grad()
def start_codebook(encoder: CellEncoder, descriptors: Tensor, seed: int) -> None:
    """Fit to (cells, size) descriptors, taken before whitening."""
    order = torch.randperm(len(descriptors), generator=torch.Generator().manual_seed(seed))
    descriptors = descriptors[order[:MAX_DESCRIPTORS]].float()
    variances, axes = torch.linalg.eigh(descriptors.double().T.cov())
    # Shrinkage, or the directions that hold only noise would be amplified.
    scales = (variances + variances.mean() / 10 + 1e-10).rsqrt()
    projection = (axes * scales).T.flip(0)[: encoder.size].float()
    encoder.whitening.weight.copy_(projection)
    encoder.whitening.bias.copy_(-projection @ descriptors.mean(dim=0))
    if not isinstance(encoder, WeightedVLAD):
        return

    whitened, count = encoder.whitening(descriptors), len(encoder.words)
    whitened = whitened.repeat(-(-count // len(whitened)), 1)
    with threadpool_limits(1):  # on several threads, k-means is not reproducible
        clusters = KMeans(count, n_init=1, max_iter=25, random_state=seed).fit(whitened.numpy())
    words = torch.from_numpy(clusters.cluster_centers_)
    nearest = torch.cdist(whitened, words).square().topk(min(2, count), largest=False).values
    gap = float((nearest[:, -1] - nearest[:, 0]).mean())
    encoder.set_words(words, beta=1 / max(gap, 1 / MAX_BETA))
