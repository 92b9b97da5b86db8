# Fisher vectors on Pascal VOC 2007: average precision by class, and the fusion rules on combined queries.
retriever: fisher-svm
data:
  name: voc
  root: datasets/VOC2007
  image_size: 500  # VOC's own size, so nothing is resized.
  resize: within
fisher:
  cell: 6
  scales: 5
  corners: 300
  components: 80
  gaussians: 256
  colour: 0.2
  colour_cell: 12
  colour_components: 32
  positions: true
  pyramid: false
  kernel: rbf
  c: [3, 10]
