import java.io.BufferedReader;
import java.io.FileReader;
import weka.attributeSelection.*;
import weka.core.Instances;

/** Times a best-first search on a loaded table. Repeats for a second, so that the JVM warms up. */
public class WekaSearch {
    public static void main(String[] arguments) throws Exception {
        Instances rows = new Instances(new BufferedReader(new FileReader(arguments[0])));
        rows.setClassIndex(rows.numAttributes() - 1);
        double best = Double.MAX_VALUE, total = 0;
        int[] kept = {};
        while (total < 1) {
            long start = System.nanoTime();
            ASEvaluation merit = arguments[1].equals("CFS")
                ? ASEvaluation.forName(CfsSubsetEval.class.getName(), new String[] {"-L", "-M"})
                : new ConsistencySubsetEval();
            merit.buildEvaluator(rows);
            kept = new BestFirst().search(merit, rows);
            double seconds = (System.nanoTime() - start) / 1e9;
            best = Math.min(best, seconds);
            total += seconds;
        }
        System.out.print(best);
        for (int column : kept) {
            System.out.print(" " + column);
        }
    }
}
