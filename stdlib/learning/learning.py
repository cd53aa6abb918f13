"""The public names of tb.learning."""

from tributary import (
    _aggregators,
    _algorithms,
    _attacks,
    _clients,
    _compression,
    _entry_points,
    _metrics,
    _parts,
    _preprocessing,
    _robust,
    _terms,
)

fedavg = _algorithms.fedavg
fedprox = _algorithms.fedprox
scaffold = _algorithms.scaffold
fednova = _algorithms.fednova
feddyn = _algorithms.feddyn
ditto = _algorithms.ditto
diloco = _algorithms.diloco
fedsgd = _algorithms.fedsgd
local_only = _algorithms.local_only
pooled = _algorithms.pooled

process = _entry_points.process

Send = _parts.Send
Client = _parts.Client
Aggregator = _aggregators.Aggregator
Server = _parts.Server
send_state = _parts.send_state
server_step = _parts.server_step

local_training = _clients.local_training
full_gradient = _clients.full_gradient

declare = _terms.declare

mean = _aggregators.mean
clipped_mean = _aggregators.clipped_mean

median = _robust.median
trimmed_mean = _robust.trimmed_mean
krum = _robust.krum
bulyan = _robust.bulyan
geometric_median = _robust.geometric_median
centered_clipping = _robust.centered_clipping

Compressor = _compression.Compressor
quantized = _compression.quantized
top_k = _compression.top_k

sign_flip = _attacks.sign_flip
noise = _attacks.noise
little_is_enough = _attacks.little_is_enough

Preprocess = _preprocessing.Preprocess
standardize = _preprocessing.standardize
category_index = _preprocessing.category_index

ratio = _metrics.ratio
precision = _metrics.precision
recall = _metrics.recall
f1 = _metrics.f1
auc = _metrics.auc
