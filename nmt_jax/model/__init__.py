"""The Transformer of Vaswani et al. (2017), "Attention Is All You Need", in Flax. Start at `transformer.py`.

Section and equation numbers are the paper's. Shapes throughout the package use these letters:

    B  batch size        S  source positions     D  model width (d_model)     V  vocabulary size
    K  beam size         T  target positions     H  attention heads           E  head size (d_k)
"""
