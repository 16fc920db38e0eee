//! A fully connected layer, written so that it vectorises for whichever processor its caller is built for.

pub struct Dense<const OUTPUTS: usize> {
    /// A row for each input.
    weights: Vec<Row<OUTPUTS>>,
    bias: Row<OUTPUTS>,
}

/// Aligned, so that no load straddles two cache lines.
#[repr(align(64))]
struct Row<const OUTPUTS: usize>([f32; OUTPUTS]);

impl<const OUTPUTS: usize> Dense<OUTPUTS> {
    /// Takes the bias and then the weights, as little-endian floats, from the front of `bytes`.
    pub fn read(bytes: &mut &[u8], inputs: usize) -> Self {
        let mut row = || {
            let (floats, _) = bytes.split_off(..4 * OUTPUTS).expect("the weights are complete").as_chunks();
            Row(std::array::from_fn(|at| f32::from_le_bytes(floats[at])))
        };
        Self { bias: row(), weights: (0..inputs).map(|_| row()).collect() }
    }

    /// The bias and the weights of one output.
    pub fn column(&self, output: usize) -> (f32, Vec<f32>) {
        (self.bias.0[output], self.weights.iter().map(|row| row.0[output]).collect())
    }

    /// Several inputs at once share each load of the weights. An input may be longer than is needed.
    /// Nothing is fused or reordered, so every processor gives the same sums.
    #[inline(always)]
    pub fn apply<const N: usize>(&self, mut inputs: [&[f32]; N]) -> [[f32; OUTPUTS]; N] {
        for input in &mut inputs {
            *input = &input[..self.weights.len()];
        }
        let mut outputs = [self.bias.0; N];
        for (at, row) in self.weights.iter().enumerate() {
            for (output, input) in outputs.iter_mut().zip(inputs) {
                for (sum, weight) in output.iter_mut().zip(&row.0) {
                    *sum += input[at] * weight;
                }
            }
        }
        outputs
    }

    /// The outputs for each input, with negative values set to zero.
    #[inline(always)]
    pub fn rectified<const INPUTS: usize>(&self, inputs: &[[f32; INPUTS]]) -> Vec<[f32; OUTPUTS]> {
        let mut outputs = Vec::with_capacity(inputs.len() + 3);
        for block in inputs.chunks(4) {
            let input = |at: usize| &block[at.min(block.len() - 1)][..];
            outputs.extend_from_slice(&self.apply([input(0), input(1), input(2), input(3)]));
        }
        outputs.truncate(inputs.len());
        for value in outputs.as_flattened_mut() {
            *value = value.max(0.0);
        }
        outputs
    }
}
