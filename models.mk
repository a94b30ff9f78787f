# Rebuilds the shipped weights. Each model's card in docs/ says how long it takes, and on which data.

.PHONY: rail-model orbitcnn-model optics-models thermography-model mfl-models components-models

SIMULATE := $(BIN)/inspectd simulate
TRAIN := $(BIN)/inspectd train --set threads=1

rail-model: install
	rm -rf build/$@
	$(SIMULATE) rail build/$@ --count 2000 --set width=720 --set height=540
	$(TRAIN) rail $(DATA)/rail400 build/$@ --out pipelines/rail/rail.onnx --set pretrain=8000 --set refit=1.5

orbitcnn-model: install
	rm -rf build/$@
	$(SIMULATE) rail build/$@ --count 800
	$(TRAIN) rail $(DATA)/rail400 build/$@ --method orbitcnn --out pipelines/rail/orbitcnn/orbitcnn.onnx \
		--set 'weights=[2,1]' --set steps=3000

optics-models: install
	rm -rf build/$@
	$(SIMULATE) optics build/$@/varied --count 2400 --seed 1
	$(SIMULATE) optics build/$@/marginal --count 2000 --seed 1 --set family=marginal
	$(SIMULATE) optics build/$@/tiles --count 600 --seed 2
	$(TRAIN) optics build/$@/varied --out build/$@/first.onnx --set validation=0.08
	$(TRAIN) optics build/$@/marginal build/$@/varied --out pipelines/optics/optics-detector.onnx \
		--set start=build/$@/first.onnx --set validation=0.12 --set false_sites=0.15
	$(TRAIN) optics build/$@/tiles --method tile-cnn --out pipelines/optics/optics-tile-cnn.onnx \
		--set validation=0.08

thermography-model: install
	rm -rf build/$@
	$(SIMULATE) thermography build/$@/varied --count 4500
	$(SIMULATE) thermography build/$@/harsh --count 1500 --seed 1 --set family=harsh
	$(SIMULATE) thermography build/$@/coupon --count 900 --seed 2 --set family=coupon
	$(TRAIN) thermography build/$@/varied build/$@/harsh build/$@/coupon \
		--out pipelines/thermography/thermography.onnx --set steps=11000 --set validation=0.08

mfl-models: install
	rm -rf build/$@
	$(SIMULATE) mfl build/$@/windows --count 9000
	$(TRAIN) mfl build/$@/windows --out pipelines/mfl/mfl-detector.onnx --set afresh=true --set rehearse=0 \
		--set steps=12000 --set batch=12 --set learning_rate=0.005 --set validation=0.05
	$(SIMULATE) mfl build/$@/more --count 5000 --seed 2
	$(TRAIN) mfl build/$@/more --from pipelines/mfl/mfl-detector.onnx --out pipelines/mfl/mfl-detector.onnx \
		--set rehearse=0 --set steps=3500 --set batch=12 --set learning_rate=0.003 --set validation=0.07
	$(SIMULATE) mfl build/$@/tiles --count 3000 --seed 1
	$(TRAIN) mfl build/$@/tiles --method entropy-cnn --out pipelines/mfl/mfl-entropy-cnn.onnx --set rehearse=0 \
		--set steps=900 --set learning_rate=0.003

BACKBONE := https://huggingface.co/timm/mobilenetv4_conv_small.e2400_r224_in1k/resolve/main/model.safetensors

components-models: install
	rm -rf build/$@
	$(SIMULATE) components build/$@/boards --count 100 --seed 1
	curl --fail --location --output build/$@/backbone.safetensors $(BACKBONE)
	$(TRAIN) components $(DATA)/pcb-wacv build/$@/boards --out pipelines/components/components.onnx \
		--set backbone=build/$@/backbone.safetensors --set 'weights=[4,1]' --set steps=8000 \
		--set learning_rate=0.0015 --set threshold=0.6
	$(BIN)/python -m benchmarks.diagnosis $(DATA)
	$(TRAIN) components $(DATA)/pcb-wacv build/$@/boards --method mfie --out pipelines/components/components-mfie.onnx \
		--set 'labels=["capacitor","electrolytic_capacitor","ic","resistor","transistor"]' \
		--set 'weights=[5,1]' --set learning_rate=0.003 --set threshold=0.5
