# The keys of every public dataset of labelled texts.
certify: 0.0 # the share of dev to set aside for the guarantee
out_of_scope: null # a file of texts that belong to no class
unseen_classes: 0.0 # the share of the classes to hold out, as out-of-scope texts
shots: null # train on this many rows of each class
label_noise: 0.0 # the share of the training rows that get a wrong label
