"""Tiny random transformers, saved as a hub model's folder is."""

import toy
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, PreTrainedTokenizerFast, set_seed

# As in RoBERTa, 0 is a real subword and padding is 1.
SPECIAL = {"cls_token": "[CLS]", "pad_token": "[PAD]", "sep_token": "[SEP]", "unk_token": "[UNK]"}
PIECES = [*SPECIAL.values(), "##s", "!", "[", "]", *" ".join([*toy.TOPICS.values(), toy.FILLER]).split()]


def transformer(folder, family="bert", seed=0, width=16, auto=AutoModel, **shape):
    shape = {"hidden_size": width, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8} | shape
    config = AutoConfig.for_model(family, vocab_size=len(PIECES), initializer_range=0.2, **{"pad_token_id": 1} | shape)
    set_seed(seed)
    auto.from_config(config).save_pretrained(folder)
    tokenizer = Tokenizer(models.WordPiece({subword: index for index, subword in enumerate(PIECES)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **SPECIAL).save_pretrained(folder)
    return folder


def classifier(folder, family="bert", labels=tuple(toy.TOPICS), seed=0, **shape):
    """With a head, as someone would publish it."""
    names = {"id2label": dict(enumerate(labels))}
    transformer(folder, family, seed, auto=AutoModelForSequenceClassification, **names | shape)
    subwords = Tokenizer.from_file(str(folder / "tokenizer.json"))
    if family in ("gpt2", "llama"):
        subwords.post_processor = None
    inputs = ["input_ids", "attention_mask", *(["token_type_ids"] if family == "bert" else [])]
    PreTrainedTokenizerFast(tokenizer_object=subwords, model_input_names=inputs, **SPECIAL).save_pretrained(folder)
    return folder
