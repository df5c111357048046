# A frozen sentence encoder, as the model or as a second opinion.
_target_: secondguess.classifiers.encoder.Encoder
model: sentence-transformers/all-MiniLM-L6-v2 # a name on the Hugging Face hub, or a folder
revision: null # a branch, tag or commit on the hub; null takes the latest
int8: false # for BERT models: several times as fast on a CPU, and without torch
keep: ${tokens.keep}
prompt: null # put before each text, as E5's "query: "; null takes the model's own, if it names one
fold_apostrophes: ${tokens.fold_apostrophes}
c: 30
neighbours: 3
max_index: 20000
