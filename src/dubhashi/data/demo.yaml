# The demo runs a fixed number of steps, so that a slow machine gets the same translator.
stages:
  - name: main
    steps: 500
    vocabulary: 512
    shape: {width: 128, feed_forward: 384, heads: 2, encoder_layers: 2, decoder_layers: 2}
    training: {batch_tokens: 512, warm_up: 40, dropout: 0.1, sampling: 0.02}
