//! A fully connected layer.

use fearless_simd::Simd;

use crate::vector::{Vector, WIDTH};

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

    /// The bias and the weights of each output.
    pub fn columns<const INPUTS: usize>(&self) -> [(f32, [f32; INPUTS]); OUTPUTS] {
        let column = |output: usize| std::array::from_fn(|input| self.weights[input].0[output]);
        std::array::from_fn(|output| (self.bias.0[output], column(output)))
    }
}

impl Dense<WIDTH> {
    /// The outputs for each input, with negative values set to zero. An input may be longer than is needed.
    #[inline(always)]
    pub fn rectified<S: Simd, const INPUTS: usize>(
        &self,
        simd: S,
        inputs: &[[f32; INPUTS]],
    ) -> Vec<Vector<S>> {
        let mut outputs = Vec::with_capacity(inputs.len() + 1);
        // Two inputs at once share each load of the weights, and fill the registers.
        for pair in inputs.chunks(2) {
            let mut sums = [Vector::load(simd, &self.bias.0); 2];
            for ((row, &first), &last) in self.weights.iter().zip(&pair[0]).zip(&pair[pair.len() - 1]) {
                let row = Vector::load(simd, &row.0);
                sums = [sums[0] + row * first, sums[1] + row * last];
            }
            outputs.push(sums[0].rectified());
            outputs.push(sums[1].rectified());
        }
        outputs.truncate(inputs.len());
        outputs
    }
}
