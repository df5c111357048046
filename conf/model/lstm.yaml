defaults:
  - /head@_global_.head: linear
  - /loss@_global_.loss: cross_entropy
  - _self_

_target_: secondguess.classifiers.recurrent.ensemble.RecurrentEnsemble
cell:
  _target_: secondguess.classifiers.recurrent.cells.Lstm
  memory_bias: ${oc.select:tuned.memory_bias,1.0} # the forget gate's starting bias
bidirectional: false
embedding_size: 128
# The standard deviation that it starts with. With embeddings.vectors, the default gives each a length of 2.4.
embedding_scale: ${secondguess.embedding_scale:${embeddings.vectors},${.embedding_size},${oc.select:tuned.embedding_scale,0.3}}
hidden_size: ${oc.select:tuned.hidden_size,128}
word_dropout: ${oc.select:tuned.word_dropout,0.05} # words replaced by the unknown token, in training only
dropout: ${oc.select:tuned.dropout,0.3} # after the embedding
input_dropout: 0.0
recurrent_dropout: 0.0
output_dropout: ${oc.select:tuned.output_dropout,${.dropout}} # before the output layer
head: ${head}
loss: ${loss}
